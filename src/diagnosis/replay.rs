//! The load with which another tool can repeat a result.

use super::analysis::Analysis;
use super::limit::Limit;
use super::series::SeriesAnalysis;
use crate::observe::Access;
use crate::run::{Operation, Pattern, Workload};
use crate::statistics::ratio;
use crate::units::{GIB, KIB, MIB};

const PAGE_BYTES: u64 = 4 * KIB;
/// What the imitation of a job writes at most.
const MOST_WRITTEN_BYTES: u64 = 4 * GIB;

pub struct Replay {
    pub workload: Workload,
    pub steps: Vec<ReplayStep>,
}

#[derive(Clone, Copy)]
pub struct ReplayStep {
    pub depth: u32,
    pub bytes_per_second: f64,
    /// The size of a small file, of each stream's save, or of all that a job wrote; otherwise 0.
    pub file_bytes: u64,
    /// Whether it is one of the few that tell the story.
    pub is_landmark: bool,
}

impl Analysis {
    /// A sweep's steps, or a plain load that imitates a job's steady one.
    pub fn replay(&self) -> Option<Replay> {
        match self.lead_series().filter(|series| !series.steps.is_empty()) {
            Some(series) => Some(Replay::of_series(series)),
            None => Replay::of_job(self),
        }
    }

    /// The steps of a write sweep's saves, where they met another limit than its direct writes.
    pub fn replay_of_saves(&self) -> Option<Replay> {
        let saves = self.series.iter().find(|series| series.workload().is_save())?;
        let [own, lead] = [&saves.diagnosis, &self.diagnosis].map(|found| (found.limit, found.cause));
        (own != lead && own.0 != Limit::Inconclusive).then(|| Replay::of_series(saves))
    }
}

impl Replay {
    fn of_series(series: &SeriesAnalysis) -> Self {
        let workload = series.workload();
        let first_save = series.writes.and_then(|times| times.file_bytes).zip(series.steps.first());
        let saved_bytes = first_save.map(|(bytes, step)| bytes.saturating_mul(step.depth.into()));
        let landmarks = series.landmarks();
        let steps = series.steps.iter().map(|step| {
            let file_bytes = match workload.pattern {
                Pattern::SmallFiles => ratio(step.bytes_per_second, step.iops).map(|bytes| bytes.round() as u64),
                // The streams of a save share its bytes.
                _ => saved_bytes.map(|bytes| bytes / u64::from(step.depth.max(1))),
            };
            let is_landmark = landmarks.iter().any(|landmark| landmark.depth == step.depth);
            ReplayStep {
                is_landmark,
                depth: step.depth,
                bytes_per_second: step.bytes_per_second,
                file_bytes: file_bytes.unwrap_or(0),
            }
        });
        Self { workload, steps: steps.collect() }
    }

    fn of_job(analysis: &Analysis) -> Option<Self> {
        let (job, operation) = (analysis.job.as_ref()?, analysis.diagnosis.operation);
        let load = job.load.filter(|_| operation != Operation::Metadata)?;
        let pages = (analysis.diagnosis.request_bytes? / PAGE_BYTES as f64).round().clamp(1.0, 4096.0) as u64;
        let (pattern, block_bytes, depth) = match (operation, load.access) {
            (Operation::Write, Some(Access::Buffered | Access::Mmap) | None) => (Pattern::Buffered, MIB, 1),
            _ => (Pattern::Sequential, pages * PAGE_BYTES, load.in_flight.round().max(1.0) as u32),
        };
        let file_bytes = job.write.bytes.min(MOST_WRITTEN_BYTES).max(block_bytes * u64::from(depth));
        let step = ReplayStep { depth, bytes_per_second: load.bytes_per_second, file_bytes, is_landmark: true };
        Some(Self { workload: Workload { operation, pattern, block_bytes }, steps: vec![step] })
    }
}
