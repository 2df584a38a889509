//! The throughput and latency of each load that both runs had.

use schemars::JsonSchema;
use serde::Serialize;

use super::noise::{self, Scatter, Shift, ratio};
use crate::diagnosis::job::JobAnalysis;
use crate::diagnosis::{Analysis, SeriesAnalysis};
use crate::observe::StepStats;
use crate::observe::TimelinePoint;
use crate::run::Operation;
use crate::text::name_of;

/// Neighbouring samples of a job resemble each other, so its scatter is taken from this many longer stretches.
const STRETCHES: usize = 8;
/// A sweep's peak is a mean of visits. They are close in time, so no more than these count as chances of their own.
const MOST_INDEPENDENT_VISITS: usize = 4;
/// Opening a file makes a few calls, whose rate says nothing.
const FEWEST_REQUESTS: u64 = 20;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WorkloadChange {
    /// Such as `1 MiB sequential`; for a job `read`, `write` or `metadata`.
    pub workload: String,
    /// Whether the verdicts of both runs are about it.
    pub decides: bool,
    pub before: Figures,
    pub after: Figures,
    pub throughput_ratio: Option<f64>,
    /// The largest change that noise would explain, as a share; `null` where either side is inconclusive.
    pub noise: Option<f64>,
    pub throughput: Shift,
    /// The deepest step that both sweeps ran, at which their times are compared.
    pub latency_depth: Option<u32>,
    /// What that depth counts, where it is streams or threads.
    #[serde(skip)]
    pub depth_unit: Option<&'static str>,
    pub latency_ratio: Option<f64>,
    pub latency: Shift,
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Figures {
    /// A sweep's peak, or a job's mean while it had such requests. `null` for metadata.
    pub bytes_per_second: Option<f64>,
    /// For metadata alone.
    pub calls_per_second: Option<f64>,
    /// The mean time of a sweep's read, or of a job's request.
    pub latency_ms: Option<f64>,
    pub rtt_ms: Option<f64>,
    pub queue_ms: Option<f64>,
    /// For a write sweep that needed COMMITs.
    pub commit_ms: Option<f64>,
}

impl WorkloadChange {
    fn new(workload: String, decides: bool, [before, after]: [Figures; 2], noise: Option<f64>) -> Self {
        let throughput = |figures: Figures| figures.bytes_per_second.or(figures.calls_per_second);
        let throughput_ratio = ratio(throughput(before), throughput(after));
        let latency_ratio = ratio(before.latency_ms, after.latency_ms);
        Self {
            workload,
            decides,
            before,
            after,
            throughput_ratio,
            noise,
            throughput: Shift::of(throughput_ratio, noise),
            latency_depth: None,
            depth_unit: None,
            latency_ratio,
            // At one depth, latency is the inverse of throughput, and so is as noisy.
            latency: Shift::of(latency_ratio, noise),
        }
    }
}

pub fn in_both(a: &Analysis, b: &Analysis) -> Vec<WorkloadChange> {
    if let Some(jobs) = a.job.as_ref().zip(b.job.as_ref()) {
        return Operation::ALL.into_iter().filter_map(|operation| of_jobs(jobs.into(), operation)).collect();
    }
    let pair = |first: &SeriesAnalysis| {
        let second = b.series.iter().find(|second| second.workload() == first.workload())?;
        let leads =
            |analysis: &Analysis| analysis.lead_series().is_some_and(|lead| lead.workload() == first.workload());
        (!first.steps.is_empty() && !second.steps.is_empty()).then(|| of_series([first, second], leads(a) && leads(b)))
    };
    a.series.iter().filter_map(pair).collect()
}

fn of_series(both: [&SeriesAnalysis; 2], decides: bool) -> WorkloadChange {
    let at = |series: &SeriesAnalysis, depth| series.steps.iter().find(|step| step.depth == depth).cloned();
    let latency_depth = both[0].steps.iter().rev().map(|step| step.depth).find(|depth| at(both[1], *depth).is_some());
    let figures = both.map(|series| {
        let step = latency_depth.and_then(|depth| at(series, depth));
        let time = |of: fn(&StepStats) -> Option<f64>| step.as_ref().and_then(of);
        Figures {
            bytes_per_second: series.diagnosis.peak_bytes_per_second,
            calls_per_second: None,
            latency_ms: time(|step| step.latency_ms),
            rtt_ms: time(|step| step.rtt_ms),
            queue_ms: time(|step| step.queue_ms),
            commit_ms: time(|step| step.commit_ms),
        }
    });
    let [first, second] = both.map(|series| {
        // A visit with a smaller block is no repeat of one with the whole block.
        let whole_blocks =
            || series.visits.iter().filter(|visit| visit.block_bytes == series.block_bytes && !visit.set_aside);
        let rates_at = |depth| whole_blocks().filter(move |visit| visit.depth == depth);
        let repeats =
            series.steps.iter().map(|step| rates_at(step.depth).map(|visit| visit.bytes_per_second).collect());
        let is_near_the_peak =
            |visit: &&StepStats| Some(visit.bytes_per_second / 0.85) >= series.diagnosis.peak_bytes_per_second;
        Some(
            Scatter::pooled(repeats)?
                .over(whole_blocks().filter(is_near_the_peak).count().min(MOST_INDEPENDENT_VISITS)),
        )
    });
    let conclusive = both.iter().all(|series| series.diagnosis.is_sound());
    let noise = conclusive.then(|| noise::between(first, second));
    let depth_unit = (!both[0].pattern.is_direct()).then(|| both[0].pattern.load_unit());
    let change = WorkloadChange::new(both[0].workload().to_string(), decides, figures, noise);
    WorkloadChange { latency_depth, depth_unit, ..change }
}

fn of_jobs(both: [&JobAnalysis; 2], operation: Operation) -> Option<WorkloadChange> {
    let figures = both.map(|job| {
        let traffic = job.traffic(operation);
        let is_metadata = operation == Operation::Metadata;
        Figures {
            bytes_per_second: traffic.bytes_per_second.filter(|_| !is_metadata),
            calls_per_second: traffic.requests_per_second.filter(|_| is_metadata),
            latency_ms: traffic.latency_ms,
            rtt_ms: traffic.rtt_ms,
            queue_ms: traffic.queue_ms,
            commit_ms: None,
        }
    });
    let [first, second] = both.map(|job| Scatter::of_mean(stretches(job, operation)));
    let conclusive = both.iter().all(|job| job.diagnosis.is_sound());
    let decides = both.iter().all(|job| job.diagnosis.operation == operation);
    let noise = conclusive.then(|| noise::between(first, second));
    let fewest = if decides { 1 } else { FEWEST_REQUESTS };
    let in_both = both.iter().all(|job| job.traffic(operation).requests >= fewest);
    in_both.then(|| WorkloadChange::new(name_of(operation), decides, figures, noise))
}

/// The mean rate in each stretch of the time in which the job made such requests. A pause is a result, not noise.
fn stretches(job: &JobAnalysis, operation: Operation) -> Vec<f64> {
    let rate = |point: &TimelinePoint| match operation {
        Operation::Read => point.read_bytes_per_second,
        Operation::Write => point.write_bytes_per_second,
        Operation::Metadata => point.metadata_per_second,
    };
    let is_clear = |point: &&TimelinePoint| {
        job.pauses
            .iter()
            .all(|pause| pause.end_seconds() <= point.start_seconds || pause.start_seconds >= point.end_seconds())
    };
    let busy: Vec<f64> = job.timeline.iter().filter(is_clear).map(rate).filter(|rate| *rate > 0.0).collect();
    // The job began and ended somewhere inside its first and last samples.
    let whole = busy.get(1..busy.len().saturating_sub(1)).unwrap_or_default();
    let stretches = whole.chunks(whole.len().div_ceil(STRETCHES).max(1));
    stretches.map(|rates| rates.iter().sum::<f64>() / rates.len() as f64).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnosis::analyse;
    use crate::diagnosis::job::testing::{Simulated, calls, reads};

    #[test]
    fn the_few_calls_that_open_a_file_are_not_compared() {
        let job = analyse(&Simulated::new("vers=3").run(5, &[reads(2.0, 50.0), calls("LOOKUP", 0.01, 10.0)]).saved());
        let compared: Vec<String> = in_both(&job, &job).into_iter().map(|change| change.workload).collect();
        assert_eq!(compared, ["read"]);
    }
}
