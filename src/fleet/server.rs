//! The server's curve over the whole fleet's concurrency, and what it says about the server.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::node::{Node, Window};
use super::overlap::{Launch, Moment};
use super::peers::partition;
use crate::curve::{Curve, Estimate, Hints, SUFFICIENT_SHARE, SoftKnee, Trend};
use crate::detect::thresholds::FEWEST_REFUSALS;
use crate::detect::thresholds::QUEUED_SHARE;
use crate::diagnosis::{Cause, Confidence, Diagnosis, Doubt, Limit};
use crate::observe::Point;
use crate::statistics::{mean, ratio};
use crate::text::count;
use crate::units::{millis, percent, rate, whole};

const FEWEST_STEPS: usize = 3;
/// Concurrencies within this ratio are one.
const SAME_LOAD: f64 = 1.1;
/// Round trips within this of the first step's are unloaded; from the second figure on, requests wait at the server.
const UNLOADED: f64 = 1.1;
const WAITING: f64 = 1.2;
/// With round trips this long, and no more than this gained by the last doubling, what is added mostly waits.
const LOADED: f64 = 1.5;
const LITTLE_GAIN: f64 = 0.3;

/// One step, added up over the nodes that were reading during it. It counts NFS requests.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct FleetStep {
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub nodes: usize,
    /// What the nodes kept outstanding.
    pub requests: f64,
    /// What reached the server.
    pub on_wire: f64,
    pub queued: f64,
    pub bytes_per_second: f64,
    pub requests_per_second: f64,
    pub rtt_ms: f64,
    pub refusals: f64,
}

impl FleetStep {
    pub(super) fn of(moment: &Moment) -> Self {
        let total = Window {
            on_wire: moment.sum(|part| part.on_wire),
            requests_per_second: moment.sum(|part| part.requests_per_second),
            ..Window::default()
        };
        let queued = moment.sum(|part| part.queued);
        let are_streams = moment.parts.iter().any(|(node, _)| node.only_saved());
        let since_epoch = SignedDuration::from_millis((moment.step.start * 1000.0) as i64);
        Self {
            started_at: Timestamp::from_duration(since_epoch).unwrap_or_default(),
            nodes: moment.parts.len(),
            requests: if are_streams { total.on_wire + queued } else { moment.sum(|part| part.requests) },
            on_wire: total.on_wire,
            queued,
            bytes_per_second: moment.sum(|part| part.bytes_per_second),
            requests_per_second: total.requests_per_second,
            rtt_ms: total.rtt_ms(),
            refusals: moment.sum(|part| part.refusals).round(),
        }
    }

    /// What the server was offered. A refused request pauses off the wire, and still presses on the server.
    pub fn concurrency(&self) -> f64 {
        if self.refusals > 0.0 { self.requests } else { self.on_wire }
    }
}

struct Evidence<'a> {
    launch: &'a Launch<'a>,
    /// By rising concurrency.
    steps: &'a [FleetStep],
    first: FleetStep,
    last: FleetStep,
    curve: Curve,
}

/// `alone` are the like runs that were made at other times.
pub fn diagnose(launch: &Launch, steps: &[FleetStep], alone: &[&Node]) -> (Diagnosis, Option<SoftKnee>) {
    let (diagnosis, fit) =
        if launch.reference.only_saved() { (only_saves(), None) } else { of_curve(launch, steps, alone) };
    let operation = launch.reference.observed.workload.map(|workload| workload.operation).unwrap_or_default();
    let best = || steps.iter().map(|step| step.bytes_per_second).reduce(f64::max);
    (Diagnosis { operation, peak_bytes_per_second: diagnosis.peak_bytes_per_second.or_else(best), ..diagnosis }, fit)
}

fn of_curve(launch: &Launch, steps: &[FleetStep], alone: &[&Node]) -> (Diagnosis, Option<SoftKnee>) {
    let mut steps = steps.to_vec();
    steps.sort_by(|a, b| a.concurrency().total_cmp(&b.concurrency()));
    let points = points(&steps);
    let (Some(curve), &[first, .., last], true) = (Curve::of(&points), &steps[..], steps.len() >= FEWEST_STEPS) else {
        return (too_few_steps(&steps), None);
    };
    let fit = curve.fit;
    let evidence = Evidence { launch, steps: &steps, first, last, curve };
    let verdict = evidence.throttled().or_else(|| evidence.held_by_nodes()).or_else(|| evidence.full(&points, alone));
    let diagnosis = Diagnosis {
        peak_bytes_per_second: Some(evidence.curve.peak),
        unloaded_latency_ms: Some(first.rtt_ms),
        request_bytes: ratio(first.bytes_per_second, first.requests_per_second),
        ..verdict.unwrap_or_else(|| evidence.not_full())
    };
    (diagnosis, fit)
}

/// Once the nodes' slot tables are full, deeper steps put no more on the wire: they are repeats, and show noise, not a trend.
fn points(steps: &[FleetStep]) -> Vec<Point> {
    let mut points = Vec::new();
    for repeats in steps.chunk_by(|a, b| b.concurrency() < SAME_LOAD * a.concurrency()) {
        let depth = mean(repeats.iter().map(FleetStep::concurrency)).unwrap_or(0.0);
        points.extend(repeats.iter().map(|step| Point { depth, throughput: step.bytes_per_second }));
    }
    points
}

fn too_few_steps(steps: &[FleetStep]) -> Diagnosis {
    let summary = format!("No verdict on the server: the nodes had {} in common.", count(steps.len(), "step"));
    Diagnosis::new(Limit::Inconclusive, Confidence::Low, summary)
        .caused_by(Cause::TooFewSteps)
        .next("Sweep again on all nodes, with one --start-at and five --depths or more.")
}

/// Even one stream can fill the server, so saves have no light step to compare the others with.
fn only_saves() -> Diagnosis {
    Diagnosis::new(
        Limit::Inconclusive,
        Confidence::Low,
        "No verdict on the server: saves alone do not show its limit.".to_owned(),
    )
    .caused_by(Cause::RoomUnknown)
    .next("Sweep again on all nodes without --pattern or --block, which adds direct writes.")
}

impl Evidence<'_> {
    fn nodes(&self) -> String {
        count(self.steps.iter().map(|step| step.nodes).max().unwrap_or(0), "node")
    }

    fn round_trips(&self) -> String {
        let (first, last) = (self.first, self.last);
        let (few, many, then, now) =
            (whole(first.on_wire), whole(last.on_wire), millis(first.rtt_ms), millis(last.rtt_ms));
        format!("From {few} to {many} requests on the wire, the round trip went from {then} to {now}.")
    }

    fn verdict(&self, limit: Limit, summary: String) -> Diagnosis {
        Diagnosis::new(limit, Confidence::Medium, summary).because([self.round_trips()])
    }

    fn throttled(&self) -> Option<Diagnosis> {
        let refusals: f64 = self.steps.iter().map(|step| step.refusals).sum();
        let (cause, collapse, what) = if refusals >= FEWEST_REFUSALS as f64 && self.last.refusals > 0.0 {
            let high = self.steps.iter().find(|step| step.refusals > 0.0)?.concurrency();
            let value = self.steps.iter().map(FleetStep::concurrency).rfind(|served| *served < high).unwrap_or(high);
            (Cause::Refusals, Estimate { value, low: value, high }, "it refuses some")
        } else {
            (Cause::Collapse, self.curve.collapse?, "more of them bring less throughput")
        };
        let summary = format!(
            "The server throttles {}: with over {} requests in flight in all, {what}.",
            self.nodes(),
            whole(collapse.value)
        );
        Some(Diagnosis {
            cause: Some(cause),
            collapse: Some(collapse),
            knee: self.curve.knee,
            sufficient_depth: self.curve.sufficient_depth,
            unknown: Vec::from_iter((cause == Cause::Collapse).then_some(Doubt::DepthOrTime)),
            ..self.verdict(Limit::ServerThrottle, summary)
        })
    }

    /// Full links and busy CPUs flatten the total just as a full server does, and spoilt runs say nothing.
    fn held_by_nodes(&self) -> Option<Diagnosis> {
        let nodes = self.launch.moments.iter().max_by_key(|moment| moment.parts.len())?.parts.iter().map(|part| part.0);
        let spoils = |cause| {
            matches!(
                cause,
                Cause::ForeignTraffic | Cause::Cache | Cause::CounterReset | Cause::Errors | Cause::Unaccounted
            )
        };
        // What is each node's own cannot let the load of some nodes slow another.
        let is_shared = self.shown_to_be_shared(None).is_some();
        let own_limit = |node: &Node| match node.diagnosis.limit {
            limit if node.is_busy() || limit == Limit::PerConnection => (!is_shared).then_some(limit),
            Limit::Network => Some(Limit::Network),
            Limit::Inconclusive if node.diagnosis.cause.is_some_and(spoils) => Some(Limit::Inconclusive),
            _ => None,
        };
        let sets = partition(nodes, own_limit);
        let held = sets.iter().find(|set| own_limit(set[0]).is_some())?;
        let (example, all) = (held[0], sets.iter().map(Vec::len).sum::<usize>());
        let limit = example.diagnosis.limit;
        let why = match limit {
            Limit::ClientCpu => "ran out of CPU first",
            _ if example.is_busy() => "had no CPU to spare, so the delays may be their own",
            Limit::PerConnection => "met a limit of each connection first",
            Limit::Network => "met a limit in their network first",
            _ => "gave no sound measurement",
        };
        let summary = format!("The server's limit was not found, because {} of {} {why}.", held.len(), self.nodes());
        (2 * held.len() >= all).then(|| Diagnosis {
            cause: example.diagnosis.cause,
            confidence: example.diagnosis.confidence.min(Confidence::Medium),
            evidence: vec![format!("{}: {}", example.name, example.diagnosis.summary)],
            next_step: example.diagnosis.next_step.clone(),
            ..self.verdict(limit, summary)
        })
    }

    fn full(&self, points: &[Point], alone: &[&Node]) -> Option<Diagnosis> {
        let is_flat = self.curve.trend == Trend::Plateau;
        let curve = if is_flat { self.curve.clone() } else { self.corner(points)? };
        let knee = curve.knee?;
        let (nodes, from, each) = (self.nodes(), whole(knee.value), curve.peak / self.last.nodes as f64);
        let peak = format!("{}{}", if is_flat { "" } else { "about " }, rate(curve.peak));
        let full = |summary| {
            let diagnosis = self.verdict(Limit::ServerCapacity, summary);
            Diagnosis { knee: Some(knee), sufficient_depth: curve.sufficient_depth, ..diagnosis }
        };
        let peak_of = |node: &&Node| node.diagnosis.peak_bytes_per_second.unwrap_or(0.0);
        let stops_early = |node: &&&Node| matches!(node.diagnosis.limit, Limit::BeyondClient | Limit::PerConnection);
        let diagnosis = if let Some(shown) =
            self.shown_to_be_shared(alone.iter().find(|node| peak_of(node) > 1.3 * each).copied())
        {
            let diagnosis =
                full(format!("{nodes} fill the server: it gives {peak} in all, with {from} requests in flight."));
            let ruled_out = vec![format!("a limit on each node alone ({shown})")];
            Diagnosis { confidence: Confidence::High, ruled_out, ..diagnosis }
                .when(!is_flat, |early| early.next(self.how_to_go_deeper()))
        } else if let Some(node) = alone.iter().filter(stops_early).find(|node| peak_of(node) > 0.8 * each) {
            let (each, own) = (rate(each), rate(peak_of(node)));
            let summary =
                format!("Each node stops near {each}, alone or with the others: the server is not shown to be full.");
            self.verdict(Limit::BeyondClient, summary).because([format!("Alone, {} stopped at {own}.", node.name)])
        } else {
            let summary = format!(
                "{nodes} level off at {peak} in all, with {from} requests in flight. The server is full, unless each \
                 node has a limit of its own."
            );
            let next = format!(
                "Add a run of one node alone: if it too stops near {}, the limit is each node's own.",
                rate(each)
            );
            full(summary).or(Limit::PerConnection).next(next)
        };
        let about_the_knee = match is_flat {
            true => (knee.value <= SAME_LOAD * self.first.concurrency()).then_some(Doubt::KneeBelowTheFirstStep),
            false => Some(Doubt::NothingPastTheKnee),
        };
        let some_are_busy = self.launch.moments.iter().flat_map(|moment| &moment.parts).any(|(node, _)| node.is_busy());
        let about_the_knee = about_the_knee.filter(|_| diagnosis.knee.is_some());
        let doubts =
            [about_the_knee, Some(Doubt::ServerOrSharedLink), some_are_busy.then_some(Doubt::SharedProcessors)];
        Some(diagnosis.doubting(doubts.into_iter().flatten()))
    }

    /// Slot tables can stop the nodes just past the knee. It still shows: requests begin to wait, where none did a step before.
    fn corner(&self, points: &[Point]) -> Option<Curve> {
        let before = self.steps.iter().rfind(|step| step.concurrency() * WAITING < self.last.concurrency())?;
        let turned = before.rtt_ms < UNLOADED * self.first.rtt_ms && self.last.rtt_ms > WAITING * self.first.rtt_ms;
        let is_near = before.bytes_per_second > SUFFICIENT_SHARE.powi(2) * self.curve.peak;
        let mostly_waits = self.last.rtt_ms > LOADED * self.first.rtt_ms && self.curve.last_gain < LITTLE_GAIN;
        Curve::with(
            points,
            Hints { slope: self.curve.slope, slope_error: 0.05, capped: true, has_fallen: None, gain_error: 0.0 },
        )
        .filter(|_| turned || is_near || mostly_waits)
    }

    /// Why the plateau belongs to all nodes together, and is not each one's own.
    fn shown_to_be_shared(&self, faster_alone: Option<&Node>) -> Option<String> {
        let busiest = self
            .launch
            .moments
            .iter()
            .max_by(|a, b| a.sum(|part| part.on_wire).total_cmp(&b.sum(|part| part.on_wire)))?;
        let usual = busiest.usual(|part| part.bytes_per_second);
        let slowed = |(node, part): &&(&Node, Window)| {
            let best = node.diagnosis.peak_bytes_per_second.unwrap_or(0.0);
            part.bytes_per_second < 0.6 * usual
                && part.bytes_per_second * WAITING < best
                && part.rtt_ms() > WAITING * self.first.rtt_ms
        };
        let by_peers =
            || busiest.parts.iter().find(slowed).map(|(node, _)| format!("the others' load slowed {}", node.name));
        faster_alone.map(|node| format!("{} was faster alone", node.name)).or_else(by_peers)
    }

    fn not_full(&self) -> Diagnosis {
        let (peak, on_wire) = (rate(self.curve.peak), whole(self.last.on_wire));
        let summary = format!(
            "{} did not fill the server. Their total was still rising at {peak}, with {on_wire} requests on the wire.",
            self.nodes()
        );
        self.verdict(Limit::None, summary)
            .because([format!("At the end, doubling the requests added {}.", percent(self.curve.last_gain.min(1.0)))])
            .doubting([Doubt::PastRequests(self.last.on_wire)])
            .when(self.last.rtt_ms > WAITING * self.first.rtt_ms, |waiting| waiting.or(Limit::ServerCapacity))
            .next(self.how_to_go_deeper())
    }

    fn how_to_go_deeper(&self) -> String {
        if self.last.queued > QUEUED_SHARE * self.last.on_wire {
            "The nodes' slot tables hold requests back. To see further, enlarge them for one sweep, or add nodes."
                .into()
        } else {
            "Sweep again with deeper --depths, or more nodes.".into()
        }
    }
}
