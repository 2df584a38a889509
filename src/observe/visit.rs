//! All that one step shows: the engine's figures beside the kernel's.

use super::flow::{Flow, mean_ms};
use super::interval::{Interval, counters};
use super::requests::operation_of;
use super::step::StepStats;
use crate::host::{MountStats, OpCounters};
use crate::run::{Operation, Pattern, Saves, Silence, Step, Tick, Workload};
use crate::statistics::{quantile, ratio, relative_error, relative_variance};

/// A window is cut into this many batches to judge its own scatter.
const BATCHES: u64 = 6;

#[derive(Clone, Debug)]
pub struct Visit {
    pub stats: StepStats,
    /// The depth in NFS requests.
    pub requests: u32,
    /// A new round begins whenever a depth comes again. The first is 0.
    pub round: usize,
    /// By the clock of the samples.
    pub began_seconds: f64,
    pub engine: Tick,
    /// The variance of a read's latency, over its mean squared.
    pub latency_variance: f64,
    pub silences: Vec<Silence>,
    pub saves: Option<Saves>,
    /// The standard error of this step's throughput, as a share of it.
    pub error: f64,
    pub rate_limited: bool,
    pub interval: Interval,
    /// Of the sweep's own requests. `None` where the path is not NFS, or a counter was reset: `interval` then has no rows.
    pub flow: Option<Flow>,
    /// Of every request on the mount's connections. Those of other mounts are taken to be like this one's.
    pub all_flow: Option<Flow>,
    /// A job's requests as this window saw them, where `stats.beside` has them without the scatter.
    pub seen_beside: f64,
    /// Refused requests since the mount was made, at the start and the end of the window.
    pub refusals_so_far: Option<(u64, u64)>,
}

impl Visit {
    pub fn of(step: &Step, workload: Workload, requests_per_read: u32) -> Self {
        let (before, after, Workload { operation, pattern, .. }) = (&step.before, &step.after, workload);
        let counters = counters(before).zip(counters(after));
        let counted = counters.as_ref().and_then(|(old, new)| Interval::between((before, old), (after, new)));
        let refusals_so_far = counters.as_ref().map(|(old, new)| (refusals(old, operation), refusals(new, operation)));
        let refused = refusals_so_far.map(|(old, new)| new.saturating_sub(old));
        let engine = step.load.total();
        let seconds = engine.elapsed_us as f64 / 1e6;
        let correction = if pattern.is_direct() && refused.unwrap_or(0) == 0 { edge_correction(step) } else { 1.0 };
        let flow_of = |own: fn(&Interval, Operation) -> OpCounters| {
            let interval = counted.as_ref()?;
            let row = if pattern == Pattern::SmallFiles { interval.total(|_| true) } else { own(interval, operation) };
            Some(Flow::of(row, interval.seconds / correction))
        };
        // COMMITs take slots as WRITEs do, but their time says nothing about a WRITE's.
        let (flow, carriers) = (flow_of(Interval::of), flow_of(Interval::carriers));
        let commits = counted.as_ref().and_then(|interval| interval.calls.get("COMMIT"));
        let all_flow = counted.as_ref().map(|interval| {
            let own_share = 1.0 - interval.other_mounts_share().unwrap_or(0.0).min(0.99);
            Flow::of(interval.total(|_| true), interval.seconds / correction * own_share)
        });
        let latency_ms = engine.mean_latency_us().map(|us| us / 1000.0);
        let seen_ms =
            flow.and_then(|flow| ratio((flow.in_flight() + flow.finishing) * 1000.0, flow.requests_per_second));
        let is_one_request = pattern.is_direct() && requests_per_read == 1;
        let per_second = |total: u64| ratio(total as f64 * correction, seconds).unwrap_or(0.0);
        let quantile_ms = |share| quantile(&step.load.latency_histogram_us, share).map(|us| us / 1000.0);
        let stats = StepStats {
            depth: step.depth,
            block_bytes: step.block_bytes,
            role: step.role,
            started_at: step.before.at,
            seconds,
            iops: per_second(engine.reads),
            bytes_per_second: per_second(engine.bytes),
            latency_ms,
            latency_p50_ms: quantile_ms(0.5),
            latency_p99_ms: quantile_ms(0.99),
            requests_per_second: carriers.map(|flow| flow.requests_per_second),
            rtt_ms: carriers.and_then(|flow| flow.rtt_ms()),
            queue_ms: carriers.and_then(|flow| flow.queue_ms()),
            on_wire: carriers.map(|flow| flow.on_wire),
            queued: carriers.map(|flow| flow.queued),
            commit_ms: commits.filter(|_| operation == Operation::Write).and_then(|row| mean_ms(row.execute_ms, row)),
            backlog: counted.as_ref().and_then(Interval::backlog),
            refusals: refused.filter(|_| counted.is_some()),
            unseen_ms: latency_ms.zip(seen_ms).filter(|_| is_one_request).map(|(all, seen)| (all - seen).max(0.0)),
            beside: 0.0,
            set_aside: false,
        };
        Self {
            stats,
            requests: step.depth.saturating_mul(requests_per_read),
            round: 0,
            began_seconds: before.monotonic_us as f64 / 1e6,
            engine,
            latency_variance: relative_variance(&step.load.latency_histogram_us).unwrap_or(0.0),
            saves: step.load.saves,
            silences: step.load.silences.clone(),
            error: relative_error(&batch_latencies_us(&step.load.ticks)).unwrap_or(0.05),
            rate_limited: step.load.rate_limited,
            interval: counted.unwrap_or_else(|| Interval::default().on_node(before, after)),
            flow,
            all_flow,
            seen_beside: 0.0,
            refusals_so_far,
        }
    }

    /// The whole mount's: a job's requests count as if they were the sweep's.
    pub fn throughput(&self) -> f64 {
        self.throughput_per_request() * self.load()
    }

    /// The requests in flight, with a job's.
    pub fn load(&self) -> f64 {
        f64::from(self.requests) + self.stats.beside
    }

    /// The flow of that load. It is steadied as the load is, so that it keeps to Little's law with the throughput.
    pub fn flow_with_the_job(&self) -> Option<Flow> {
        Some(self.all_flow?.times(self.load() / (f64::from(self.requests) + self.seen_beside)))
    }

    pub fn throughput_per_request(&self) -> f64 {
        self.stats.bytes_per_second / f64::from(self.requests.max(1))
    }

    pub fn ended_seconds(&self) -> f64 {
        self.began_seconds + self.stats.seconds
    }

    pub fn refusals(&self) -> u64 {
        self.stats.refusals.unwrap_or(0)
    }
}

/// Each refusal is an attempt that ended in an error. Kernels before 5.3 count only the pause.
fn refusals(stats: &MountStats, operation: Operation) -> u64 {
    let rows = stats.operations.iter().filter(|(call, _)| operation_of(call) == Some(operation));
    rows.filter_map(|(_, row)| row.errors).reduce(u64::saturating_add).or(stats.delay_events()).unwrap_or(0)
}

/// A short window catches a few replies more or fewer than its share, as they come in waves. With the depth held
/// exactly, Little's law gives the share: the latencies must add up to depth x time.
fn edge_correction(step: &Step) -> f64 {
    let total = step.load.total();
    let correction = ratio(f64::from(step.depth) * total.elapsed_us as f64, total.latency_us as f64);
    let one_wave = ratio(f64::from(step.depth), total.reads as f64).unwrap_or(0.0).min(0.4);
    correction.filter(|factor| !step.load.rate_limited && (factor - 1.0).abs() <= one_wave).unwrap_or(1.0)
}

/// The mean latency in each of a few equal spells of a window. Neighbouring reads are correlated; batches less so.
pub fn batch_latencies_us(ticks: &[Tick]) -> Vec<f64> {
    let total_us = ticks.last().map_or(0, |total| total.elapsed_us);
    let mut previous = Tick::default();
    let batch = |number: u64| {
        let end = *ticks.get(ticks.partition_point(|tick| tick.elapsed_us < total_us / BATCHES * number))?;
        end.since(std::mem::replace(&mut previous, end)).mean_latency_us()
    };
    (1..=BATCHES).filter_map(batch).collect()
}
