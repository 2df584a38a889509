//! The counters at one moment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::imported::ShownConnections;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub at: Timestamp,
    /// A clock that never jumps, read together with `mountstats`. Only differences mean anything.
    pub monotonic_us: u64,
    /// The mount's entry in mountstats, verbatim. Empty where the path is not NFS.
    pub mountstats: String,
    /// The `cpu` lines of /proc/stat, verbatim. A sweep keeps those of the busiest cores, and the sum.
    pub cpu: String,
    /// `xprt_info` of the mount's transports and the link's byte counters, verbatim, by path.
    pub files: BTreeMap<String, String>,
    pub sockets: Vec<Socket>,
    pub threads: Vec<ThreadTime>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quotas: Vec<CpuQuota>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link_faults: Option<LinkFaults>,
    /// Only in a sample that another tool took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connections: Option<ShownConnections>,
}

/// A cgroup's CPU quota, and how much it has held the cgroup back so far. Of one that is out of sight, only the time is known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CpuQuota {
    pub quota_and_period_us: Option<(u64, u64)>,
    pub throttled_periods: Option<u64>,
    pub throttled_us: u64,
}

/// The packets that the link to the server has lost since boot, both ways, for NFS or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LinkFaults {
    pub drops: u64,
    pub errors: u64,
}

/// One TCP connection to the server, from sock_diag. What an older kernel does not report is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Socket {
    pub local_port: u16,
    pub unread_bytes: u32,
    pub unsent_bytes: Option<u32>,
    pub rtt_us: Option<u32>,
    pub min_rtt_us: Option<u32>,
    pub bytes_received: Option<u64>,
    pub data_segments_in: Option<u32>,
    pub data_segments_out: Option<u32>,
    /// Segments that arrived out of order: the only trace that a lost reply leaves on the client.
    pub out_of_order_segments: Option<u32>,
    pub retransmits: Option<u32>,
    /// Resent segments that the server reported as duplicates (DSACK), so that the first copy was not lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duplicates_reported: Option<u32>,
    pub congestion_window_segments: Option<u32>,
    /// The window that the server offers.
    pub send_window_bytes: Option<u32>,
    /// Time for which the server's window held requests back.
    pub window_limited_us: Option<u64>,
    /// The time since data last moved, either way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quiet_ms: Option<u32>,
}

/// CPU time that one thread has had, and has waited for, since it started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ThreadTime {
    pub id: u32,
    pub kind: ThreadKind,
    pub running_us: u64,
    pub waiting_us: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThreadKind {
    /// One of the sweep's own reading threads.
    Reader,
    /// A kernel worker on rpciod, xprtiod or nfsiod.
    Rpc,
}
