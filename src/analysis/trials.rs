//! What the trials showed.

use schemars::JsonSchema;
use serde::Serialize;

use super::Limit;
use crate::run::{Pattern, TrialSettings};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TrialsAnalysis {
    pub status: TrialStatus,
    /// Why trials were unavailable or incomplete.
    pub reason: Option<String>,
    /// How to make the experiment by hand, where trials were unavailable.
    pub manual: Option<String>,
    pub results: Vec<TrialResult>,
    /// The limits in the order in which they were met.
    pub chain: Vec<String>,
    /// The smallest change within 5% of the best; `null` where nothing helped.
    pub chosen: Option<TrialChoice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TrialStatus {
    Complete,
    Incomplete,
    Unavailable,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TrialResult {
    pub settings: TrialSettings,
    pub pattern: Pattern,
    pub block_bytes: u64,
    /// Connections that the private mount really had.
    pub connections: usize,
    pub depth: u32,
    pub bytes_per_second: f64,
    /// The unchanged mount, just before and after.
    pub baseline_bytes_per_second: f64,
    pub ratio: f64,
    pub on_wire: Option<f64>,
    pub queued: Option<f64>,
    pub rtt_ms: Option<f64>,
    /// What limited this trial.
    pub limit: Limit,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TrialChoice {
    pub settings: TrialSettings,
    pub bytes_per_second: f64,
}
