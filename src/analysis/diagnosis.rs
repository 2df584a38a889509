//! The verdict, and the words that go with it.

use schemars::JsonSchema;
use serde::Serialize;

/// Which queue limits the mount. Ceiling, knee, collapse and sufficient depth count NFS requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Diagnosis {
    pub limit: Limit,
    /// What lies behind the limit, where it has several forms.
    pub cause: Option<Cause>,
    pub confidence: Confidence,
    pub operation: Operation,
    /// The verdict in one sentence.
    pub summary: String,
    /// Other limits that are close behind, or that could not be told apart from this one.
    pub also: Vec<Limit>,
    pub evidence: Vec<String>,
    pub ruled_out: Vec<String>,
    pub unknown: Vec<String>,
    /// What to do for a firmer answer.
    pub next_step: Option<String>,
    /// The most requests that a gate in the client let through.
    pub ceiling: Option<Ceiling>,
    /// Where throughput stops rising: peak throughput x unloaded latency.
    pub knee: Option<Estimate>,
    /// Where throughput starts to fall, or the server starts to refuse.
    pub collapse: Option<Estimate>,
    /// The least depth that reaches 95% of the plateau.
    pub sufficient_depth: Option<f64>,
    pub peak_bytes_per_second: Option<f64>,
    /// The time that a request takes when none waits.
    pub unloaded_latency_ms: Option<f64>,
    /// The mean payload of an NFS request.
    pub request_bytes: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    #[default]
    Inconclusive,
    ServerThrottle,
    ClientCpu,
    RpcSlots,
    RdmaCredits,
    SessionSlots,
    Network,
    PerConnection,
    ServerCapacity,
    BeyondClient,
    None,
    Device,
    Application,
    ReadAhead,
    Metadata,
}

impl Limit {
    /// Whether this is a gate in the client, with a ceiling.
    pub fn is_gate(self) -> bool {
        matches!(self, Self::RpcSlots | Self::RdmaCredits | Self::SessionSlots)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    // Of `session_slots`.
    ClientSetting,
    ServerGrant,
    // Of `server_throttle`.
    Refusals,
    Collapse,
    // Of `network`.
    LinkRate,
    BondMember,
    Loss,
    // Of `inconclusive`.
    ForeignTraffic,
    Drift,
    Noise,
    Cache,
    CounterReset,
    TooFewSteps,
    Unaccounted,
    BusyHost,
    Errors,
    Stalled,
    Idle,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    #[default]
    Low,
    Medium,
    High,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    #[default]
    Read,
    Write,
    Metadata,
}

/// A value with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Ceiling {
    pub value: u32,
    pub low: u32,
    pub high: u32,
    pub source: CeilingSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CeilingSource {
    /// The live transports under /sys/kernel/sunrpc.
    Sysfs,
    /// A host-wide setting, which the measurement agrees with.
    Setting,
    /// The counters alone.
    Measured,
}
