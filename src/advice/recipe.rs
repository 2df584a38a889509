//! What a job's owner should change: how many threads, with which block size, get all that the mount gives.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::change::Basis;
use super::subject::Subject;
use crate::curve::SUFFICIENT_SHARE;
use crate::diagnosis::job::BaselineMismatch;
use crate::diagnosis::{Limit, SeriesAnalysis, analyse};
use crate::observe::StepStats;
use crate::run::{Baseline, Operation, Pattern};
use crate::statistics::largest;
use crate::text::count;
use crate::units::{rate, size, spoken_time};

/// A recipe is for a job only if it makes the job this many times as fast.
const WORTH_A_CHANGE: f64 = 1.1;
/// A save is measured only briefly, so it is chosen over direct writes only if it is this many times as fast.
const WORTH_A_SAVE: f64 = 1.5;

/// The fewest synchronous readers or writers that reach 95% of what the mount gave.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Recipe {
    pub threads: u32,
    /// What each thread reads or writes with one call.
    pub block_bytes: u64,
    pub bytes_per_second: f64,
    /// The time that a watched job's bytes would take at that rate; `null` for a sweep.
    pub io_seconds: Option<f64>,
    /// `measured` for a sweep's own curve; `predicted` for a job, and for a node's share of a server.
    pub basis: Basis,
    pub operation: Operation,
    /// `buffered` means a file for each thread, with one fsync at its end. The others were measured with `O_DIRECT`.
    pub pattern: Pattern,
    /// The time that those bytes took the job.
    pub job_seconds: Option<f64>,
    /// Whether `--clients` or the server's limits keep it under what one node alone would get.
    pub within_share: bool,
}

impl Recipe {
    pub(super) fn of(subject: &Subject) -> Option<Self> {
        let (run, analysis) = subject.measured?;
        let Some(job) = &analysis.job else { return Self::best_of(&analysis.series, subject) };
        let Some(Baseline::Run { run: sweep, .. }) = &run.watch.as_ref()?.baseline else { return None };
        let (limit, operation) = (analysis.diagnosis.limit, analysis.diagnosis.operation);
        let asks_too_little =
            matches!(limit, Limit::Application | Limit::ReadAhead) && analysis.diagnosis.cause.is_none();
        if !asks_too_little || job.baseline.as_ref()?.mismatch == Some(BaselineMismatch::Server) {
            return None;
        }
        let swept = analyse(sweep);
        // What the server takes from all its clients is known from the sweep, and not from the job.
        let as_swept = Subject { measured: Some((sweep, &swept)), ..*subject };
        let recipe = Self::best_of(&swept.series, &as_swept).filter(|recipe| recipe.operation == operation)?;
        let (bytes, job_rate) = (job.traffic(operation).bytes as f64, job.traffic(operation).bytes_per_second?);
        (recipe.bytes_per_second >= WORTH_A_CHANGE * job_rate).then(|| Self {
            io_seconds: Some(bytes / recipe.bytes_per_second),
            job_seconds: Some(bytes / job_rate),
            basis: Basis::Predicted,
            ..recipe
        })
    }

    fn best_of(series: &[SeriesAnalysis], subject: &Subject) -> Option<Self> {
        let direct = || series.iter().filter(|series| series.pattern.is_direct());
        let fastest = largest(direct().filter_map(|series| series.diagnosis.peak_bytes_per_second))?;
        let is_fastest =
            |series: &&SeriesAnalysis| series.diagnosis.peak_bytes_per_second >= Some(SUFFICIENT_SHARE * fastest);
        let recipes = direct().filter(is_fastest).filter_map(|series| Self::of_series(series, subject));
        let recipe = recipes.min_by_key(|recipe| recipe.threads)?;
        // The kernel chooses how much a save has in flight, so a save cannot keep to a share or under a throttle.
        let must_hold_back =
            subject.clients > Some(1) || series.iter().any(|it| it.diagnosis.limit == Limit::ServerThrottle);
        let saves = series.iter().find(|series| series.workload().is_save() && !must_hold_back);
        let faster = saves.and_then(Self::of_saves).filter(|save| save.bytes_per_second >= WORTH_A_SAVE * fastest);
        faster.or(Some(recipe))
    }

    fn of_saves(series: &SeriesAnalysis) -> Option<Self> {
        let step = first_to_reach_the_peak(series)?;
        Some(Self {
            threads: step.depth,
            block_bytes: series.block_bytes,
            bytes_per_second: step.bytes_per_second,
            io_seconds: None,
            basis: Basis::Measured,
            operation: series.operation,
            pattern: series.pattern,
            job_seconds: None,
            within_share: false,
        })
    }

    fn of_series(series: &SeriesAnalysis, subject: &Subject) -> Option<Self> {
        let diagnosis = Some(&series.diagnosis).filter(|diagnosis| diagnosis.limit != Limit::Inconclusive)?;
        let (peak, parts) = (diagnosis.peak_bytes_per_second?, series.requests_at(1).max(1.0));
        let as_measured =
            || first_to_reach_the_peak(series).map(|step| (series.requests_at(step.depth), step.bytes_per_second));
        let on_the_curve = diagnosis.sufficient_depth.map(|requests| (requests, SUFFICIENT_SHARE * peak));
        let (enough, at_enough) = on_the_curve.or_else(as_measured)?;

        let share = subject.allowance().requests_in_flight.map(f64::from);
        let under_collapse = diagnosis.collapse.map(|collapse| collapse.value.max(1.0));
        let most = [share, under_collapse].into_iter().flatten().fold(f64::INFINITY, f64::min);
        let threads = (enough / parts - 1e-9).ceil().min((most / parts).floor()).max(1.0);
        let own_parts = parts.min(most.floor());
        let requests = threads * own_parts;
        let whole_requests = if own_parts < parts { own_parts } else { series.requests_per_read.max(1.0) };
        let reached = match series.fit {
            Some(fit) if requests < enough => fit.throughput_at(requests / parts).min(at_enough),
            _ => (at_enough * requests / enough).min(peak),
        };
        let is_one_for_all = matches!(diagnosis.limit, Limit::ServerCapacity | Limit::ServerThrottle);
        let nodes = subject.clients.filter(|_| is_one_for_all).unwrap_or(1).max(1);
        let within_share = share.is_some_and(|share| share < enough);
        Some(Self {
            threads: threads as u32,
            block_bytes: (series.block_bytes as f64 * whole_requests / series.requests_per_read.max(1.0)).round()
                as u64,
            bytes_per_second: reached.min(peak / f64::from(nodes)),
            io_seconds: None,
            basis: if within_share { Basis::Predicted } else { Basis::Measured },
            operation: series.operation,
            pattern: series.pattern,
            job_seconds: None,
            within_share,
        })
    }
}

fn first_to_reach_the_peak(series: &SeriesAnalysis) -> Option<&StepStats> {
    let best = largest(series.steps.iter().map(|step| step.bytes_per_second))?;
    series.steps.iter().find(|step| step.bytes_per_second >= SUFFICIENT_SHARE * best)
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (threads, block) = (count(self.threads as usize, "thread"), size(self.block_bytes));
        let share = if self.within_share { ", which is this node's share of the server" } else { "" };
        let how = match self.pattern {
            _ if self.operation.is_read() => "",
            Pattern::Buffered if self.threads == 1 => ", with buffered writes and one fsync at the end",
            Pattern::Buffered => ", each with its own file, buffered writes and one fsync at the end",
            _ => ", with direct writes (O_DIRECT)",
        };
        write!(f, "{threads} of {block}{how}: about {}{share}.", rate(self.bytes_per_second))?;
        let Some((now, then)) = self.job_seconds.zip(self.io_seconds) else { return Ok(()) };
        let doing = if self.operation.is_read() { "reading" } else { "writing" };
        write!(f, " This job's {} of {doing} would take about {}.", spoken_time(now), spoken_time(then))
    }
}
