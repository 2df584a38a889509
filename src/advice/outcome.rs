//! Findings and changes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Sizing;
use super::rules::Standing;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Finding {
    pub id: String,
    pub severity: Severity,
    pub message: String,
    /// The mount that it is about; `null` for the whole host.
    pub mount_point: Option<String>,
    pub source: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    #[serde(alias = "Info", alias = "INFO")]
    Info,
    #[serde(alias = "Warning", alias = "WARNING")]
    Warning,
    #[serde(alias = "Error", alias = "ERROR", alias = "critical")]
    #[value(alias = "critical")]
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Advice {
    pub changes: Vec<Change>,
    /// Only where a trial measured it.
    pub expected_bytes_per_second: Option<f64>,
    /// The full option string to mount with, where a change calls for a new mount.
    pub mount_options: Option<String>,
    /// What else to do or to know, most important first. Says why, where there is no change.
    pub notes: Vec<String>,
    pub profile: Option<ProfileInUse>,
    /// The figures behind `--server`, `--clients` and `--target`.
    pub sizing: Option<Sizing>,
}

/// The server's profile, and why it is thought to apply.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ProfileInUse {
    pub id: String,
    pub standing: Standing,
    pub source: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Change {
    /// A mount option, a module parameter such as `sunrpc.tcp_max_slot_table_entries`, or `read_ahead_kb`.
    pub setting: String,
    pub scope: Scope,
    pub from: Option<String>,
    pub to: String,
    pub basis: Basis,
    pub takes_effect: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Mount,
    Module,
    Bdi,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Basis {
    #[serde(rename = "measured")]
    Measured,
    #[serde(rename = "predicted")]
    Predicted,
    #[serde(rename = "vendor guidance")]
    VendorGuidance,
}
