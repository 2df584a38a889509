//! The host's NFS state: captured from /proc, /sys and /etc under any root, and parsed from that capture.

pub mod config;
mod mount;
pub mod mountstats;
mod options;

pub use mount::{Link, LiveTransport, Mount};
pub use mountstats::{ByteCounters, MountStats, OpCounters, Xprt};
pub use options::MountOptions;

use crate::run::{HostSnapshot, Sample, Target};

#[derive(Clone, Debug, Default)]
pub struct Host {
    pub hostname: Option<String>,
    pub kernel: Option<String>,
    /// Every NFS mount, in file order, duplicates included.
    pub mounts: Vec<Mount>,
    pub settings: Settings,
}

/// Host-wide settings. They describe the next transport, not those that exist.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub tcp_slot_table_entries: Option<u32>,
    pub tcp_max_slot_table_entries: Option<u32>,
    pub udp_slot_table_entries: Option<u32>,
    pub rdma_slot_table_entries: Option<u32>,
    pub max_session_slots: Option<u32>,
}

impl Host {
    pub fn parse(_snapshot: &HostSnapshot) -> Self {
        todo!()
    }

    /// The NFS mount that a run read or watched.
    pub fn mount_of(&self, _target: &Target) -> Option<&Mount> {
        todo!()
    }
}

/// Where to look: this node, a copied root, or another process's view.
#[derive(Clone, Debug)]
pub struct Source {
    pub root: std::path::PathBuf,
    pub pid: Option<u32>,
}

impl Source {
    /// Never touches a mount. What cannot be read is left out.
    pub fn capture(&self) -> HostSnapshot {
        todo!()
    }

    /// The counters now, without `threads`. Never touches a mount.
    pub fn sample(&self, _mount: Option<&Mount>) -> Sample {
        todo!()
    }
}

/// The transports in a sample's `files`.
pub fn live_transports(_sample: &Sample) -> Vec<LiveTransport> {
    todo!()
}

/// Time that one core has spent since boot, in clock ticks.
#[derive(Clone, Copy, Debug, Default)]
pub struct CoreTicks {
    pub user: u64,
    /// System, irq and softirq.
    pub kernel: u64,
    pub steal: u64,
    /// Idle and iowait.
    pub idle: u64,
}

/// Each core of a sample's `cpu`.
pub fn core_ticks(_sample: &Sample) -> Vec<CoreTicks> {
    todo!()
}
