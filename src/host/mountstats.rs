//! /proc/self/mountstats.

use std::collections::BTreeMap;

use super::MountOptions;

#[derive(Clone, Debug, Default)]
pub struct MountStats {
    pub export: String,
    pub mount_point: String,
    pub fs_type: String,
    pub options: MountOptions,
    /// `3`, `4.0`, `4.1` or `4.2`.
    pub version: Option<String>,
    /// `tcp`, `udp` or `rdma`.
    pub transport: Option<String>,
    pub age_seconds: Option<u64>,
    pub implementation_id: Option<String>,
    /// The layout driver, where pNFS is in use.
    pub pnfs_driver: Option<String>,
    pub events: Vec<u64>,
    pub bytes: Option<ByteCounters>,
    pub xprts: Vec<Xprt>,
    pub operations: BTreeMap<String, OpCounters>,
}

impl MountStats {
    /// READ plus READ_PLUS.
    pub fn read(&self) -> Option<OpCounters> {
        todo!()
    }

    /// Whether this is NFSv4.1 or later.
    pub fn has_sessions(&self) -> bool {
        todo!()
    }

    pub fn uses_kerberos(&self) -> bool {
        todo!()
    }

    /// Whether the mount goes through a helper's proxy on this node, such as efs-proxy, stunnel or aznfs.
    pub fn behind_helper_proxy(&self) -> bool {
        todo!()
    }

    /// Times that the server asked for a retry later (JUKEBOX, DELAY).
    pub fn delay_events(&self) -> Option<u64> {
        self.events.get(24).copied()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ByteCounters {
    pub buffered_read: u64,
    pub buffered_written: u64,
    pub direct_read: u64,
    pub direct_written: u64,
    pub server_read: u64,
    pub server_written: u64,
}

/// One `xprt:` line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Xprt {
    pub protocol: String,
    pub port: u64,
    pub connects: Option<u64>,
    pub sends: u64,
    pub receives: u64,
    pub bad_xids: u64,
    /// `req_u`: the sum, over sends, of the requests then unanswered.
    pub outstanding_sum: u64,
    /// `bklog_u`: the sum, over sends, of the tasks then waiting for an RPC slot.
    pub backlog_sum: u64,
    /// The most slots ever allocated, which is not the limit.
    pub most_slots_used: Option<u64>,
    pub sending_sum: Option<u64>,
    pub pending_sum: Option<u64>,
}

/// One row of the per-op statistics.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OpCounters {
    pub ops: u64,
    pub transmissions: u64,
    pub major_timeouts: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub queue_ms: u64,
    pub rtt_ms: u64,
    pub execute_ms: u64,
    pub errors: Option<u64>,
}

/// Every NFS mount in the text, in order.
pub fn parse(_text: &str) -> Vec<MountStats> {
    todo!()
}
