//! Where the kernel keeps what a snapshot holds. These are also the snapshot's keys.

use std::net::IpAddr;

pub const MOUNTSTATS: &str = "/proc/self/mountstats";
pub const MOUNTINFO: &str = "/proc/self/mountinfo";
pub const MOUNTS: &str = "/proc/mounts";
pub const HOSTNAME: &str = "/proc/sys/kernel/hostname";
pub const KERNEL_RELEASE: &str = "/proc/sys/kernel/osrelease";
pub const MEMINFO: &str = "/proc/meminfo";
pub const SUNRPC_SYSCTLS: &str = "/proc/sys/sunrpc";
pub const NFS_VOLUMES: &str = "/proc/fs/nfsfs/volumes";
pub const SWITCHES: &str = "/sys/kernel/sunrpc/xprt-switches";

pub fn module_parameters(module: &str) -> String {
    format!("/sys/module/{module}/parameters")
}

pub fn read_ahead(device: &str) -> String {
    format!("/sys/class/bdi/{device}/read_ahead_kb")
}

/// The link from a superblock to its transports, which 6.12 has and 6.1 lacks.
pub fn switch_link(device: &str) -> String {
    format!("/sys/fs/nfs/{device}/nfs_client/switch")
}

pub fn interface(name: &str) -> String {
    format!("/sys/class/net/{name}")
}

/// The one key that is no path: a link from an address to the interface that leads there, `lo` for this node's own.
///
/// It stands in for the routing tables, which are large and say much about a site that has no bearing on NFS.
pub fn route(address: IpAddr) -> String {
    format!("route:{}", address.to_canonical())
}
