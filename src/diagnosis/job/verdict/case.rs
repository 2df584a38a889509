//! One phase, with all that helps to judge it.

use crate::detect::loss::{self, Loss};
use crate::detect::slots::Gate;
use crate::detect::thresholds::{LOADED, UNLOADED};
use crate::diagnosis::Limit;
use crate::diagnosis::job::baseline::{curves_like, is_of};
use crate::diagnosis::job::figures::JobLoad;
use crate::diagnosis::words::requests_of;
use crate::host::{Mount, Settings};
use crate::observe::{Access, Flow, Interval, Opening, Phase, Timeline, mean_ms};
use crate::run::{BaselineCurve, BaselineFigures, Kind, LoadPoint, Operation};
use crate::statistics::{largest, ratio, smallest};
use crate::units::{figure, millis, percent, rate, size, whole};

/// A mean round trip needs this many requests.
const FEWEST_REQUESTS: u64 = 8;
/// With fewer, the mount has no usual round trip yet.
const FEWEST_EARLIER_REQUESTS: u64 = 100;
/// A load that lasted for fewer round trips was only the start or the end of a deeper one.
const FEWEST_ROUNDS: f64 = 3.0;
/// A load is lighter than one with this many times its requests.
const LIGHTER: f64 = 1.8;

/// What holds for the whole watch.
pub struct Context<'a> {
    pub mount: &'a Mount,
    pub settings: &'a Settings,
    pub baseline: Option<&'a BaselineFigures>,
    pub timeline: &'a Timeline,
    pub total: &'a Interval,
}

pub struct Case<'a> {
    pub phase: &'a Phase,
    pub context: &'a Context<'a>,
    /// Of every kind of request, since they share the slots.
    pub all: Flow,
    /// The baseline sweep's series with requests like these.
    pub sweep: Option<&'a BaselineCurve>,
    /// Every load of such requests, in this watch and in a baseline of this server.
    pub loads: Vec<SeenLoad>,
    pub opening: Option<Opening>,
    /// The quickest that such requests were at about half of this load, or less.
    pub lighter: Option<Lighter>,
}

#[derive(Clone, Copy)]
pub struct SeenLoad {
    pub point: LoadPoint,
    /// With the other requests that the server held beside these.
    pub server_load: f64,
    pub in_baseline: bool,
    /// Whether it lasted for several round trips.
    pub is_held: bool,
}

#[derive(Clone, Copy)]
pub struct Lighter {
    pub rtt_ms: f64,
    /// `None` for the first requests of this load.
    pub load: Option<SeenLoad>,
}

impl SeenLoad {
    pub fn rtt_ms(&self) -> Option<f64> {
        self.point.flow().rtt_ms().filter(|ms| *ms > 0.0)
    }

    pub fn place(&self) -> &'static str {
        if self.in_baseline { "In the baseline" } else { "Elsewhere in this watch" }
    }
}

/// Metadata calls differ too much to be compared across kinds.
fn leading_call(phase: &Phase) -> Option<&str> {
    let calls = Some(&phase.interval).filter(|_| phase.operation == Operation::Metadata)?.calls_by_time();
    Some(calls.first()?.0)
}

impl<'a> Case<'a> {
    pub fn new(phase: &'a Phase, phases: &[Phase], context: &'a Context<'a>) -> Self {
        let is_like = |other: &&Phase| {
            let has_like_requests = phase.has_requests_like(other.operation, other.request_bytes());
            has_like_requests && other.requests() >= FEWEST_REQUESTS && leading_call(other) == leading_call(phase)
        };
        let own = phases.iter().filter(is_like).map(|other| {
            // Only the connections' counters tell a light load from a deep one that filled a part of an interval.
            let is_held =
                other.requests() as f64 >= FEWEST_ROUNDS * other.flow.on_wire && !other.interval.connections.is_empty();
            SeenLoad { point: other.point(), server_load: other.server_load(), in_baseline: false, is_held }
        });
        let baseline = context.baseline.filter(|baseline| is_of(baseline, context.mount) != Some(false));
        let curves = || baseline.into_iter().flat_map(|baseline| curves_like(baseline, phase));
        let earlier =
            |&point: &LoadPoint| SeenLoad { point, server_load: point.on_wire, in_baseline: true, is_held: true };
        let loads: Vec<SeenLoad> = own.chain(curves().flat_map(|curve| &curve.points).map(earlier)).collect();

        let (rtt_ms, opening) = (phase.rtt_ms(), Opening::of(phase, &context.timeline.spans));
        // A flush fills the slots at once, so its start is only a little lighter. Far quicker replies then show the queue.
        let is_lighter = |load: &&SeenLoad| {
            let is_far_quicker = load.rtt_ms().is_some_and(|ms| ms * LIGHTER <= rtt_ms);
            let opens_a_flush = phase.flow.queued >= phase.flow.on_wire && !load.is_held && is_far_quicker;
            load.server_load.max(1.0) * if opens_a_flush { UNLOADED } else { LIGHTER } <= phase.server_load()
        };
        let lighter = loads.iter().filter(is_lighter);
        let lighter = lighter.filter_map(|load| Some(Lighter { rtt_ms: load.rtt_ms()?, load: Some(*load) }));
        let first = opening.map(|first| Lighter { rtt_ms: rtt_ms * (first.unloaded_share + first.error), load: None });
        // The start of a load can show a queue, but not that there is none.
        let tells = |seen: &Lighter| match seen.load {
            Some(load) => load.is_held || rtt_ms >= LOADED * seen.rtt_ms,
            None => rtt_ms > UNLOADED * seen.rtt_ms,
        };
        let is_sweep = baseline.is_some_and(|baseline| baseline.kind == Kind::Sweep);
        Self {
            phase,
            context,
            all: Flow::of(phase.interval.all(), phase.interval.seconds),
            sweep: curves().filter(|_| is_sweep).max_by_key(|curve| curve.points.len()),
            lighter: lighter.chain(first).filter(tells).min_by(|a, b| a.rtt_ms.total_cmp(&b.rtt_ms)),
            opening,
            loads,
        }
    }

    pub fn own_loads(&self) -> impl Iterator<Item = &SeenLoad> {
        self.loads.iter().filter(|load| !load.in_baseline)
    }

    /// Of the loads that held half as many requests again, or more, the one that got most.
    pub fn deeper(&self) -> Option<&SeenLoad> {
        let least = 1.5 * self.phase.server_load().max(1.0);
        let deeper = self.loads.iter().filter(|load| load.is_held && load.point.on_wire >= least);
        deeper.max_by(|a, b| a.point.requests_per_second.total_cmp(&b.point.requests_per_second))
    }

    /// A load's rate, over the rate that this phase would have if all that the server held were such requests.
    pub fn gain(&self, load: &SeenLoad) -> f64 {
        let flow = self.phase.flow;
        let own_part = ratio(flow.on_wire, self.phase.server_load()).filter(|part| *part > 0.0).unwrap_or(1.0);
        own_part * load.point.requests_per_second / flow.requests_per_second
    }

    /// What a load got, in a sentence.
    pub fn gave(&self, load: &SeenLoad) -> String {
        let (place, depth, noun) = (load.place(), figure(load.point.on_wire), self.noun());
        format!("{place}, the mount gave {} with {depth} such {noun} on the wire.", self.pace_of(load.point, 1.0))
    }

    /// What tells whether the server has room. No sweep makes the calls of a job that waits for metadata.
    pub fn test_of_room(&self) -> &'static str {
        match self.phase.operation {
            Operation::Metadata => "Run the job with twice as many workers, and watch it with this run as --baseline.",
            _ => "A sweep finds how many requests the mount can take. Give it to the next watch as --baseline.",
        }
    }

    /// The shortest round trip that the baseline had at this load, or at a heavier one.
    pub fn baseline_rtt_ms(&self) -> Option<f64> {
        let is_no_lighter = |load: &&SeenLoad| load.point.on_wire.max(1.0) * 1.3 >= self.phase.flow.on_wire;
        smallest(self.loads.iter().filter(|load| load.in_baseline).filter(is_no_lighter).filter_map(SeenLoad::rtt_ms))
    }

    /// The mean round trip of such requests before the watch. Writes differ too much in what they ask of the server's disks.
    pub fn earlier_rtt_ms(&self) -> Option<f64> {
        let (earlier, operation) = (&self.context.timeline.earlier, self.phase.operation);
        let row = match operation {
            Operation::Read => earlier.of(operation),
            Operation::Write => return None,
            Operation::Metadata => *earlier.calls.get(leading_call(self.phase)?)?,
        };
        let are_like = self.phase.has_requests_like(operation, earlier.request_bytes(operation));
        mean_ms(row.rtt_ms, &row).filter(|_| are_like && row.ops >= FEWEST_EARLIER_REQUESTS)
    }

    pub fn mount(&self) -> &Mount {
        self.context.mount
    }

    pub fn full_gate(&self) -> Option<Gate> {
        let lowest_queue_ms = smallest(self.own_loads().filter_map(|load| load.point.flow().queue_ms()));
        let unloaded_queue_ms = lowest_queue_ms.unwrap_or(0.0).min(0.02 * self.phase.rtt_ms());
        // A wait is booked when it ends: late in a flush, `queued` is the backlog that was, and not the one that is left.
        let backlog = self.phase.interval.backlog().filter(|backlog| *backlog >= self.all.on_wire.max(1.0));
        let flow = Flow { queued: self.all.queued.min(backlog.unwrap_or(f64::MAX)), ..self.all };
        let full =
            |flow| Gate::full(self.mount(), self.context.settings, &self.phase.interval, &flow, unloaded_queue_ms);
        let gate = full(flow)?;
        // While replies slow down, less of their time is booked than passes. What each send found is not late.
        let is_more = |at_send: &f64| gate.is_inferred_session() && *at_send > f64::from(gate.ceiling.high);
        let at_send = self.phase.interval.on_wire_at_send().filter(is_more);
        at_send.and_then(|on_wire| full(Flow { on_wire, ..flow })).or(Some(gate))
    }

    /// A loss that may cost throughput. It falls unevenly, so a short phase may show less of it than the whole watch.
    pub fn suspected_loss(&self) -> Option<Loss> {
        let within = |interval| loss::suspected(interval, self.phase.operation);
        within(&self.phase.interval).or_else(|| within(self.context.total)).filter(|_| !self.is_mostly_elsewhere())
    }

    /// Whether the job spends most of its time on other things than waiting for requests.
    pub fn is_mostly_elsewhere(&self) -> bool {
        self.all.in_flight() < 0.5
    }

    /// The round trip over what it was at a lighter load.
    pub fn slowdown(&self) -> Option<f64> {
        Some(self.phase.rtt_ms() / self.lighter?.rtt_ms)
    }

    /// How the job reads or writes. A call is counted when it starts or returns, which may be in another phase.
    pub fn access(&self) -> Option<Access> {
        let (operation, total) = (self.phase.operation, self.context.total);
        // Page faults are the only reads that no call accounts for.
        let faults = (operation == Operation::Read && total.bytes.is_some()).then_some(Access::Mmap);
        self.phase.interval.access(operation).or(total.access(operation)).or(faults)
    }

    /// What the client lets through at most.
    pub fn client_allows(&self) -> Option<f64> {
        let stats = &self.mount().stats;
        let each = self.mount().rdma_credits().or(self.mount().slots_per_connection());
        let slots = each.map(|each| f64::from(each) * stats.xprts.len().max(1) as f64);
        let session = self.context.settings.max_session_slots.filter(|_| stats.has_sessions()).map(f64::from);
        smallest(slots.into_iter().chain(session))
    }

    pub fn sweep_peak(&self) -> Option<f64> {
        largest(self.sweep?.points.iter().map(|point| point.bytes_per_second))
    }

    pub fn load(&self) -> JobLoad {
        let phase = self.phase;
        JobLoad {
            seconds: phase.interval.seconds,
            in_flight: phase.in_flight(),
            on_wire: phase.flow.on_wire,
            queued: phase.flow.queued,
            rtt_ms: phase.rtt_ms(),
            bytes_per_second: phase.bytes_per_second(),
            requests_per_second: phase.flow.requests_per_second,
            access: self.access(),
            small_files: phase.interval.has_small_files(),
            could_take: self.sweep.and_then(|sweep| sweep.sufficient_depth).or(self.client_allows()),
        }
    }

    /// What the limit is if the mount has room.
    pub fn limit_in_the_job(&self) -> Limit {
        if self.phase.operation == Operation::Metadata { Limit::Metadata } else { Limit::Application }
    }

    pub fn noun(&self) -> &'static str {
        requests_of(self.phase.operation)
    }

    /// `12.3 MB/s`, or `410 calls a second`, with the pauses.
    pub fn pace(&self) -> String {
        self.pace_of(self.phase.point(), 1.0 - self.context.timeline.paused_share())
    }

    pub fn pace_between_pauses(&self) -> String {
        self.pace_of(self.phase.point(), 1.0)
    }

    fn pace_of(&self, point: LoadPoint, factor: f64) -> String {
        match self.phase.operation {
            Operation::Metadata => format!("{} calls a second", whole(factor * point.requests_per_second)),
            _ => rate(factor * point.bytes_per_second),
        }
    }

    /// Little's law with the job's figures.
    pub fn arithmetic(&self) -> String {
        let (flow, request) = (self.phase.flow, size(self.phase.request_bytes().round() as u64));
        let (depth, latency) = (figure(flow.in_flight()), millis(flow.latency_ms().unwrap_or(0.0)));
        format!("{depth} {} in flight x {request} / {latency} = {}.", self.noun(), self.pace_between_pauses())
    }

    /// The COMMITs beside the writes, in a sentence.
    pub fn commits(&self) -> Option<String> {
        let commits = self.phase.interval.calls.get("COMMIT").filter(|_| self.phase.operation == Operation::Write)?;
        let each = mean_ms(commits.execute_ms, commits)?;
        let share = percent(ratio(commits.execute_ms as f64, self.phase.interval.all().execute_ms as f64)?);
        Some(format!("A COMMIT took {}. The COMMITs took {share} of the time in requests.", millis(each)))
    }

    /// Where the requests were.
    pub fn whereabouts(&self) -> String {
        let (flow, noun, rtt) = (self.phase.flow, self.noun(), millis(self.phase.rtt_ms()));
        let (on_wire, queued) = (figure(flow.on_wire), figure(flow.queued));
        let others =
            Some(self.phase.server_load() - flow.on_wire).filter(|others| *others >= (flow.on_wire / 4.0).max(1.0));
        let others = others.map(|others| format!(" {} other requests were on the wire too.", figure(others)));
        format!("{on_wire} {noun} were on the wire and {queued} queued in the client, with a round trip of {rtt}.")
            + &others.unwrap_or_default()
    }

    /// The round trip at a lighter load, in a sentence.
    pub fn when_lighter(&self) -> Option<String> {
        let Lighter { rtt_ms, load } = self.lighter?;
        let rtt = millis(rtt_ms);
        Some(match load {
            Some(load) => {
                format!("{}, the round trip was {rtt} with {} on the wire.", load.place(), figure(load.point.on_wire))
            }
            None => format!("The first {}, which met no queue, had a round trip of {rtt} or less.", self.noun()),
        })
    }
}
