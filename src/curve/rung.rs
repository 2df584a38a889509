//! The visits to one depth, and how two depths compare at the same moments.

use crate::detect::slots::Gate;
use crate::observe::{Flow, Interval, StepStats, Visit};
use crate::statistics::{mean, ratio};

/// The scatter between rounds counts as this many pairs, so that a few pairs which agree by luck settle nothing.
const PRIOR_PAIRS: f64 = 2.0;
const FEWEST_MEDIANS: f64 = 4.0;

#[derive(Clone, Debug)]
pub struct Rung {
    /// The sweep's depth in NFS requests.
    pub requests: u32,
    /// The same, with the requests of a job on the mount.
    pub load: f64,
    /// The mean of the visits, as they were measured.
    pub stats: StepStats,
    /// Of all the requests that make up the load.
    pub flow: Option<Flow>,
    /// In the order run.
    pub visits: Vec<Visit>,
    /// The slot table at which requests queued.
    pub gate: Option<Gate>,
    /// The mount's throughput, at the server's mean speed over the whole series.
    pub(super) level: f64,
    /// Of the logarithm of one visit's throughput.
    pub(super) variance: f64,
    /// The part of that which comes from a visit having only so many requests.
    pub(super) sampling_variance: f64,
}

/// One figure over another, from visits in the same rounds.
#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    pub value: f64,
    /// The standard error of its logarithm.
    pub error: f64,
    /// The rounds that hold both.
    pub pairs: usize,
}

impl Ratio {
    /// How many standard errors rule out chance. The planner looks after every round, so a 95% interval would not do.
    pub fn sure_errors(&self) -> f64 {
        2.5 + 3.0 / self.pairs.max(1) as f64
    }

    /// The value, moved by this many standard errors.
    pub fn moved(&self, errors: f64) -> f64 {
        self.value * (errors * self.error).exp()
    }
}

impl Rung {
    /// Its level, scatter and slot table are left for the ladder to find.
    pub(super) fn of(requests: u32, visits: Vec<Visit>, is_direct: bool) -> Option<Self> {
        let stats = StepStats::average(&visits.iter().map(|visit| &visit.stats).collect::<Vec<_>>())?;
        let flows =
            visits.iter().filter_map(|visit| if stats.beside > 0.0 { visit.flow_with_the_job() } else { visit.flow });
        let (flow, load) = (Flow::average(&flows.collect::<Vec<_>>()), f64::from(requests) + stats.beside);
        // A slow read is booked whole in the window where it ends. The engine books it too, and knows the true depth.
        let booked = mean(visits.iter().filter_map(|visit| visit.stats.reads_outstanding()));
        let is_exact = is_direct && stats.beside == 0.0 && stats.refusals.unwrap_or(0) == 0;
        let factor = booked.filter(|_| is_exact).and_then(|booked| ratio(stats.depth.into(), booked)).unwrap_or(1.0);
        let flow = flow.map(|flow| flow.times(factor));
        Some(Self {
            requests,
            load,
            stats,
            flow,
            visits,
            gate: None,
            level: 0.0,
            variance: 0.0,
            sampling_variance: 0.0,
        })
    }

    pub fn throughput(&self) -> f64 {
        self.level
    }

    pub fn throughput_per_request(&self) -> f64 {
        self.level / self.load
    }

    pub fn on_wire(&self) -> f64 {
        self.flow.map_or(0.0, |flow| flow.on_wire)
    }

    pub fn queued(&self) -> f64 {
        self.flow.map_or(0.0, |flow| flow.queued)
    }

    /// The share of the load that the NFS counters saw.
    pub fn counted_share(&self) -> Option<f64> {
        // The early parts of a split read are done while it waits for the last.
        let expected = self.load * if self.requests > self.stats.depth { 0.6 } else { 1.0 };
        // One COMMIT stands for all the parts of its write.
        let commits = self.stats.iops * self.stats.commit_ms.unwrap_or(0.0) / 1000.0;
        let in_commit = commits * (expected / f64::from(self.stats.depth.max(1)) - 1.0).max(0.0);
        self.flow.map(|flow| ((flow.in_flight() + flow.finishing + in_commit) / expected).min(1.0))
    }

    /// Whether it is the least load that there can be: one request, or one write in two.
    pub fn is_lone(&self) -> bool {
        self.requests == 1 || (self.requests == 2 && self.stats.depth == 1)
    }

    /// The sum of the visits.
    pub fn interval(&self) -> Interval {
        self.visits.iter().map(|visit| &visit.interval).sum()
    }

    pub fn refused(&self) -> bool {
        self.stats.refusals.is_some_and(|refusals| refusals > 0)
    }

    /// How far one visit's throughput typically lies from the mean, as a share of it.
    pub fn scatter(&self) -> f64 {
        self.variance.sqrt()
    }

    /// The standard error of the mean throughput, as a share of it.
    pub fn error(&self) -> f64 {
        (self.variance / self.visits.len() as f64).sqrt()
    }

    /// This depth's throughput over the other's.
    pub fn over(&self, other: &Self) -> Ratio {
        self.paired(other, self.level / other.level, Visit::throughput)
    }

    /// `value` rests on the ratio of this figure between the two depths.
    pub(super) fn paired(&self, other: &Self, value: f64, figure: fn(&Visit) -> f64) -> Ratio {
        let logs = self.log_ratios(other, |visit| Some(figure(visit)));
        if logs.is_empty() {
            return Ratio { value, error: self.error().hypot(other.error()), pairs: 0 };
        }
        let pairs = logs.len() as f64;
        let variance = (PRIOR_PAIRS * (self.variance + other.variance) + squares(&logs)) / (PRIOR_PAIRS + pairs - 1.0);
        let error = (variance.max(self.sampling_variance + other.sampling_variance) / pairs).sqrt();
        Ratio { value, error, pairs: logs.len() }
    }

    /// This depth's median latency over the other's. `None` with too few rounds to judge its scatter.
    pub(super) fn median_latency_over(&self, other: &Self) -> Option<Ratio> {
        let logs = self.log_ratios(other, |visit| visit.stats.latency_p50_ms);
        let pairs = Some(logs.len() as f64).filter(|pairs| *pairs >= FEWEST_MEDIANS)?;
        let error = (squares(&logs) / (pairs - 1.0) / pairs).sqrt();
        Some(Ratio { value: mean(logs.iter().copied())?.exp(), error, pairs: logs.len() })
    }

    /// One for each round that holds both depths.
    fn log_ratios(&self, other: &Self, figure: impl Fn(&Visit) -> Option<f64>) -> Vec<f64> {
        let log_ratio = |own: &Visit| {
            let place = other.visits.binary_search_by_key(&own.round, |visit| visit.round).ok()?;
            Some((figure(own)? / figure(&other.visits[place])?).ln())
        };
        self.visits.iter().filter_map(log_ratio).collect()
    }
}

/// The sum of the squared distances from the mean.
pub(super) fn squares(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum()
}
