//! Where the kernel keeps what a snapshot holds. These are also the snapshot's keys.

use std::net::IpAddr;

use super::Tunable;

pub const MOUNTSTATS: &str = "/proc/self/mountstats";
pub const MOUNTINFO: &str = "/proc/self/mountinfo";
pub const MOUNTS: &str = "/proc/mounts";
pub const HOSTNAME: &str = "/proc/sys/kernel/hostname";
pub const KERNEL_RELEASE: &str = "/proc/sys/kernel/osrelease";
pub const MEMINFO: &str = "/proc/meminfo";
pub const DIRTY_BYTES: &str = "/proc/sys/vm/dirty_bytes";
pub const DIRTY_RATIO: &str = "/proc/sys/vm/dirty_ratio";
/// The sysctls that bound the data of buffered writes which is not on the server yet.
pub const WRITEBACK_SYSCTLS: [&str; 2] = [DIRTY_BYTES, DIRTY_RATIO];
pub const SUNRPC_SYSCTLS: &str = "/proc/sys/sunrpc";
pub const NFS_VOLUMES: &str = "/proc/fs/nfsfs/volumes";
pub const MODULES: &str = "/sys/module";
pub const SWITCHES: &str = "/sys/kernel/sunrpc/xprt-switches";
const BACKING_DEVICES: &str = "/sys/class/bdi";
const SUPERBLOCKS: &str = "/sys/fs/nfs";
const ROUTE: &str = "route:";
const SOURCE: &str = "source:";
pub const AUTOMOUNTED: &str = "automounted:";

pub fn module_parameters(module: &str) -> String {
    format!("{MODULES}/{module}/parameters")
}

/// The files that hold a host-wide setting: its sysctl, then its module parameter.
pub fn of_setting(tunable: Tunable) -> impl Iterator<Item = String> {
    let sysctl = tunable.is_sysctl().then(|| SUNRPC_SYSCTLS.to_owned());
    let parameter = tunable.module().filter(|_| tunable.is_module_parameter()).map(module_parameters);
    sysctl.into_iter().chain(parameter).map(move |folder| format!("{folder}/{}", tunable.parameter()))
}

/// Whether a key is one of those below, which a snapshot has for each mount, connection or server.
pub fn is_of_a_mount(key: &str) -> bool {
    [BACKING_DEVICES, SUPERBLOCKS, SWITCHES, ROUTE, SOURCE, AUTOMOUNTED].iter().any(|start| key.starts_with(start))
}

pub fn read_ahead(device: &str) -> String {
    format!("{BACKING_DEVICES}/{device}/{}", Tunable::ReadAhead)
}

/// The link from a superblock to its transports, which 6.12 has and 6.1 lacks.
pub fn switch_link(device: &str) -> String {
    format!("{SUPERBLOCKS}/{device}/nfs_client/switch")
}

pub fn interface(name: &str) -> String {
    format!("/sys/class/net/{name}")
}

/// A key that is no path: a link from an address to the interface that leads there, `lo` for this node's own.
///
/// It stands in for the routing tables, which are large and say much about a site that has no bearing on NFS.
pub fn route(address: IpAddr) -> String {
    format!("{ROUTE}{}", address.to_canonical())
}

/// Like [`route`], a link from a server's address: to the address from which this node reaches it.
pub fn source(address: IpAddr) -> String {
    format!("{SOURCE}{}", address.to_canonical())
}

/// A key that is no path either: it says that an NFS mount lies under autofs, whose map may come from LDAP.
pub fn automounted(mount_point: &str) -> String {
    format!("{AUTOMOUNTED}{mount_point}")
}
