//! One series: its steps, its curve and its diagnosis.

use schemars::JsonSchema;
use serde::Serialize;

use super::curve::SoftKnee;
use super::{Diagnosis, StepStats};
use crate::run::{Pattern, SeriesEnd, Workload};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SeriesAnalysis {
    pub block_bytes: u64,
    pub pattern: Pattern,
    /// NFS requests in one application read.
    pub requests_per_read: f64,
    pub end: SeriesEnd,
    pub diagnosis: Diagnosis,
    /// Bytes per second against depth in application reads.
    pub fit: Option<SoftKnee>,
    /// One for each depth, rising, with its visits averaged.
    pub steps: Vec<StepStats>,
    /// Every visit, in the order run.
    pub visits: Vec<StepStats>,
}

impl SeriesAnalysis {
    pub fn workload(&self) -> Workload {
        Workload { pattern: self.pattern, block_bytes: self.block_bytes }
    }
}
