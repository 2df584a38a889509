//! One series: its steps, its curve and its diagnosis.

use schemars::JsonSchema;
use serde::Serialize;

use super::limit::Limit;
use super::sweep::Case;
use super::verdict::Diagnosis;
use super::words::requests_of;
use super::write_times::{WriteTimes, streams_in_words};
use crate::curve::SoftKnee;
use crate::observe::StepStats;
use crate::run::{BaselineCurve, Operation, Pattern, SeriesEnd, Workload};
use crate::text::sentence;
use crate::units;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SeriesAnalysis {
    pub operation: Operation,
    pub block_bytes: u64,
    pub pattern: Pattern,
    /// NFS requests in one application read.
    pub requests_per_read: f64,
    /// The mean share of those that is in flight: 1, but for a write that waits for its COMMIT.
    #[serde(skip)]
    pub in_flight_share: f64,
    pub end: SeriesEnd,
    pub diagnosis: Diagnosis,
    /// `null` for reads.
    pub writes: Option<WriteTimes>,
    /// Bytes per second against depth in application reads.
    pub fit: Option<SoftKnee>,
    /// One for each depth, rising, with its visits averaged. Those that were set aside count only where there is no other.
    pub steps: Vec<StepStats>,
    /// Every visit, in the order run, with those at a smaller block that went under one read's worth of requests.
    pub visits: Vec<StepStats>,
}

impl SeriesAnalysis {
    pub fn workload(&self) -> Workload {
        Workload { operation: self.operation, pattern: self.pattern, block_bytes: self.block_bytes }
    }

    /// The depth that keeps this many NFS requests outstanding.
    pub fn depth_for(&self, requests: f64) -> f64 {
        if self.requests_per_read > 0.0 { requests / self.requests_at(1) } else { requests }
    }

    /// The NFS requests that a depth keeps outstanding.
    pub fn requests_at(&self, depth: u32) -> f64 {
        f64::from(depth) * self.requests_per_read * self.in_flight_share
    }

    /// What a step or a visit kept in flight, in [`Pattern::load_unit`]s. One at a smaller block makes fewer requests.
    pub fn load_of(&self, step: &StepStats) -> f64 {
        let parts = self.requests_per_read * step.block_bytes as f64 / self.block_bytes as f64;
        f64::from(step.depth) * parts.ceil().max(1.0) * self.in_flight_share
    }

    /// The steps, with those at a smaller block among them, by rising load.
    pub fn every_step(&self) -> Vec<StepStats> {
        let smaller = self.visits.iter().filter(|visit| visit.block_bytes != self.block_bytes && !visit.set_aside);
        let mut smaller: Vec<&StepStats> = smaller.collect();
        let load = |visit: &StepStats| (visit.block_bytes, visit.depth);
        smaller.sort_by_key(|visit| load(visit));
        let smaller = smaller.chunk_by(|a, b| load(a) == load(b)).filter_map(StepStats::average);
        let mut steps: Vec<StepStats> = self.steps.iter().cloned().chain(smaller).collect();
        steps.sort_by(|a, b| self.load_of(a).total_cmp(&self.load_of(b)));
        steps
    }

    /// What "depth" means in this series; `None` where it has threads instead.
    pub fn depth_in_words(&self) -> Option<String> {
        let (block, calls) = (units::size(self.block_bytes), requests_of(self.operation));
        let split = match self.requests_per_read {
            parts if parts > 1.0 => format!(" One of {block} is {} NFS requests.", units::whole(parts)),
            _ => String::new(),
        };
        self.pattern.is_direct().then(|| format!("Depth is the number of {calls} kept in flight.{split}"))
    }

    /// The verdict on a series of saves, and where their time went. `None` for any other series, and off NFS.
    pub fn save_in_words(&self) -> Option<Vec<String>> {
        let times = self.writes.filter(|_| self.workload().is_save())?;
        let together = self.steps.iter().skip(1).last().map(|most| streams_in_words(most.depth, most.bytes_per_second));
        let verdict = [self.diagnosis.summary.clone()].into_iter().chain(together.as_deref().map(sentence));
        Some(vec![verdict.collect::<Vec<_>>().join(" "), times.shares_in_words()])
    }

    /// The steps that tell the story: the shallowest, the first that reaches the plateau, and the deepest.
    pub fn landmarks(&self) -> Vec<&StepStats> {
        let turn = self.diagnosis.sufficient_depth.or(self.diagnosis.knee.map(|knee| knee.value));
        let at_turn = turn.and_then(|turn| self.steps.iter().find(|step| self.requests_at(step.depth) >= turn));
        let mut steps: Vec<_> = [self.steps.first(), at_turn, self.steps.last()].into_iter().flatten().collect();
        steps.dedup_by_key(|step| step.depth);
        steps
    }

    /// `None` without NFS counters.
    pub(super) fn as_baseline(&self) -> Option<BaselineCurve> {
        let point = |step: &StepStats| Some(step.flow()?.point(step.bytes_per_second, step.seconds));
        let points: Vec<_> = self.steps.iter().filter(|step| !step.set_aside).filter_map(point).collect();
        let (first, diagnosis) = (points.first()?, &self.diagnosis);
        let is_sound = self.pattern.is_direct() && diagnosis.limit != Limit::Inconclusive;
        Some(BaselineCurve {
            operation: self.operation,
            request_bytes: diagnosis.request_bytes.unwrap_or(first.bytes_per_second / first.requests_per_second),
            sufficient_depth: diagnosis.sufficient_depth.filter(|_| is_sound),
            gated: diagnosis.limit.is_gate(),
            points,
        })
    }

    pub fn of(case: &Case, diagnosis: Diagnosis) -> Self {
        let ladder = case.ladder;
        let Workload { operation, pattern, block_bytes } = ladder.workload;
        let requests_per_read = f64::from(ladder.requests_per_read(block_bytes));
        let visits: Vec<StepStats> = ladder.visits.iter().map(|visit| visit.stats.clone()).collect();
        let mut whole_blocks: Vec<&StepStats> = visits.iter().filter(|step| step.block_bytes == block_bytes).collect();
        whole_blocks.sort_by_key(|step| (step.depth, step.set_aside));
        let step =
            |visits: &[&StepStats]| StepStats::average(visits.chunk_by(|a, b| a.set_aside == b.set_aside).next()?);
        let steps = whole_blocks.chunk_by(|a, b| a.depth == b.depth).filter_map(step).collect();
        let mut points = ladder.own_points();
        points.retain(|point| diagnosis.collapse.is_none_or(|collapse| point.depth <= collapse.value));
        let in_reads = |fit: SoftKnee| SoftKnee {
            slope: fit.slope * requests_per_read,
            knee: fit.knee / requests_per_read,
            ..fit
        };
        let fit = ladder.curve.as_ref().and_then(|curve| curve.smooth(&points)).map(in_reads);
        Self {
            operation,
            block_bytes,
            pattern,
            requests_per_read,
            in_flight_share: ladder.in_flight_share(),
            end: case.end,
            diagnosis,
            writes: WriteTimes::of(ladder),
            fit,
            steps,
            visits,
        }
    }
}
