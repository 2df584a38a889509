//! One NFS mount, with all that the host says about it.

use super::MountStats;

#[derive(Clone, Debug, Default)]
pub struct Mount {
    pub stats: MountStats,
    /// The superblock's `major:minor`.
    pub device: Option<String>,
    pub read_ahead_kb: Option<u64>,
    /// This mount's own transports; empty where they cannot be told apart with certainty.
    pub live: Vec<LiveTransport>,
    /// The interface that leads to the server.
    pub link: Option<Link>,
    /// Whether the server's address is loopback or one of this node's own.
    pub server_is_local: bool,
}

impl Mount {
    /// The RPC slots of each connection, as the live transports report them.
    pub fn slots_per_connection(&self) -> Option<u32> {
        self.live.iter().filter_map(|transport| transport.max_slots).min()
    }
}

/// One `xprt_info` file.
#[derive(Clone, Debug, Default)]
pub struct LiveTransport {
    /// Its folder under /sys/kernel/sunrpc.
    pub path: String,
    pub max_slots: Option<u32>,
    pub backlog: Option<u32>,
    pub pending: Option<u32>,
    pub sending: Option<u32>,
    /// `cong_win` in requests: on RDMA, the server's grant of credits.
    pub congestion_window: Option<u32>,
    pub source_port: Option<u16>,
}

#[derive(Clone, Debug, Default)]
pub struct Link {
    pub name: String,
    /// `None` where the driver gives no rate, or a made-up one.
    pub bits_per_second: Option<u64>,
    /// The rates of a bond's active ports; empty for any other interface.
    pub member_bits_per_second: Vec<u64>,
}
