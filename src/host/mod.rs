//! The host's NFS state: captured from /proc, /sys and /etc under any root, and parsed from that capture.

pub mod config;
mod cpu;
mod drift;
mod each_mount;
pub mod escapes;
pub mod holders;
pub mod limits;
mod link;
mod mount;
pub mod mountinfo;
pub mod mountstats;
mod neighbours;
mod options;
pub mod paths;
mod protocol;
pub mod rpcctl;
mod settings;
mod sharing;
mod snapshot;
mod source;
mod switches;
mod traits;
mod transports;
mod tunable;
mod withhold;

use std::collections::{HashMap, VecDeque};

pub use cpu::{CoreTicks, TICKS_PER_SECOND, keep_busiest_cores};
pub use drift::ExportedFolder;
pub use each_mount::snapshot_for_each;
pub use link::{Link, LinkBytes, link_bytes};
pub use mount::{ADDRESS_SEPARATORS, Group, Mount};
pub use mountstats::{ByteCounters, MountStats, OpCounters, Xprt};
pub use neighbours::Neighbour;
pub use options::MountOptions;
pub use protocol::{Transport, Version};
pub use settings::{DirtyLimit, Settings};
pub use source::{LimitedCgroups, Moment, Source, is_figure, monotonic_us};
pub use traits::{Driver, MULTIPATH_OPTIONS, MountTraits, Security};
pub use transports::{LiveTransport, live_transports};
pub use tunable::{FEWEST_SLOTS, MOST_CONNECTIONS, MOST_SESSION_SLOTS, MOUNTD_OPTIONS, Scope, Tunable, UNCAPPED_SLOTS};
pub use withhold::withhold;

use crate::run::{HostSnapshot, Target};
use crate::units::KIB;
use mountinfo::MountLine;

#[derive(Clone, Debug, Default)]
pub struct Host {
    pub hostname: Option<String>,
    pub kernel: Option<String>,
    pub memory_bytes: Option<u64>,
    /// Every NFS mount, in file order, duplicates included.
    pub mounts: Vec<Mount>,
    /// Whether the node has others too, which a saved run left out.
    pub has_more_mounts: bool,
    pub settings: Settings,
    pub config: config::Config,
}

impl Host {
    pub fn parse(files: &HostSnapshot) -> Self {
        Self::with_mounts(files, listed(files))
    }

    /// With these in place of the snapshot's own mountstats.
    pub fn with_mounts(files: &HostSnapshot, listed: Vec<MountStats>) -> Self {
        let memory_kib = snapshot::text(files, paths::MEMINFO).and_then(|line| line.split_whitespace().nth(1));
        let memory_bytes = memory_kib.and_then(|kib| kib.parse::<u64>().ok()?.checked_mul(KIB));
        Self {
            hostname: snapshot::text(files, paths::HOSTNAME).map(Into::into),
            kernel: snapshot::text(files, paths::KERNEL_RELEASE).map(Into::into),
            memory_bytes,
            mounts: mounts(files, listed),
            has_more_mounts: files.has_more_mounts,
            settings: Settings::parse(files, memory_bytes),
            config: config::Config::parse(files),
        }
    }

    /// The NFS mount that a run read or watched: by device, then by mount point, and the topmost of a stack.
    pub fn mount_of(&self, target: &Target) -> Option<&Mount> {
        let on_device = |mount: &&Mount| mount.device.as_ref() == Some(&target.device);
        let on_folder = |mount: &&Mount| mount.stats.mount_point == target.mount_point;
        let may_be_it = |mount: &&Mount| mount.device.is_none() || target.device.is_empty();
        let topmost = || self.mounts.iter().rev().filter(|_| target.is_nfs() || target.fs_type.is_empty());
        let by_device = topmost().filter(on_device).find(on_folder).or_else(|| topmost().find(on_device));
        by_device.or_else(|| topmost().filter(may_be_it).find(on_folder))
    }

    /// The topmost NFS mount that an absolute path lies in, judged by its name alone.
    pub fn mount_holding(&self, path: &std::path::Path) -> Option<&Mount> {
        let holders = self.mounts.iter().filter(|mount| path.starts_with(&mount.stats.mount_point));
        // A mount over a folder also hides the older mounts below that folder.
        let covers = |later: &MountStats, earlier: &MountStats| {
            later.mount_point.len() >= earlier.mount_point.len()
                || later.age_seconds.is_some() && later.age_seconds < earlier.age_seconds
        };
        holders.reduce(|top, later| if covers(&later.stats, &top.stats) { later } else { top })
    }

    /// The line of fstab, the unit or the autofs entry that a boot would make this mount from.
    pub fn definition_of(&self, mount: &Mount) -> Option<&config::Definition> {
        self.config.definitions.of(&mount.stats.mount_point).first().copied()
    }

    /// The mounts of a group, in file order.
    pub fn members<'a>(&'a self, group: &'a Group) -> impl Iterator<Item = &'a Mount> {
        group.members().iter().filter_map(|index| self.mounts.get(*index))
    }
}

fn mounts(files: &HostSnapshot, listed: Vec<MountStats>) -> Vec<Mount> {
    let file = |path: &str| files.files.get(path).map_or("", String::as_str);
    let mut stacks: HashMap<String, VecDeque<MountLine>> = HashMap::new();
    for line in mountinfo::nfs_lines(file(paths::MOUNTINFO)) {
        stacks.entry(line.mount_point()).or_default().push_back(line);
    }
    let ports = snapshot::text(files, paths::NFS_VOLUMES).map(server_ports);
    let join = |stats: MountStats| {
        let line = stacks.get_mut(&stats.mount_point).and_then(VecDeque::pop_front);
        mount(files, stats, line, ports.as_ref())
    };
    let mut mounts: Vec<Mount> = listed.into_iter().map(join).collect();
    let switch_of = |mount: &Mount| snapshot::link_name(files, &paths::switch_link(mount.device.as_ref()?));
    let switches: Vec<Option<&str>> = mounts.iter().map(switch_of).collect();
    sharing::assign(&mut mounts, &switches);
    switches::Switches::parse(&files.files).assign(&mut mounts, &switches);
    mounts
}

/// The entries of mountstats. A copy that lacks it still names its mounts and their options elsewhere.
fn listed(files: &HostSnapshot) -> Vec<MountStats> {
    let file = |path: &str| files.files.get(path).map_or("", String::as_str);
    match (file(paths::MOUNTSTATS), file(paths::MOUNTINFO)) {
        ("", "") => mountstats::parse(
            &file(paths::MOUNTS).lines().filter_map(mountinfo::entry_of_mounts_line).collect::<String>(),
        ),
        ("", table) => mountstats::parse(&mountinfo::nfs_lines(table).map(|line| line.to_entry()).collect::<String>()),
        (entries, _) => mountstats::parse(entries),
    }
}

fn mount(files: &HostSnapshot, mut stats: MountStats, line: Option<MountLine>, ports: Option<&ServerPorts>) -> Mount {
    if let Some(address) = line.as_ref().and_then(MountLine::server_address).filter(|_| !stats.options.has("addr")) {
        stats.options.0.push(("addr".into(), Some(address.into())));
    }
    let device = line.as_ref().map(|line| line.device);
    let listed_port = ports.zip(device).map(|(ports, device)| ports.get(device).copied());
    let in_other_network = listed_port == Some(None);
    let address = stats.server_address();
    let interface = address.filter(|_| !in_other_network).and_then(|address| files.links.get(&paths::route(address)));
    let uses_several_links = traits::SEVERAL_LINKS_OPTIONS.iter().any(|name| stats.options.has(name));
    let source = address.filter(|_| !in_other_network).and_then(|address| files.links.get(&paths::source(address)));
    let given = || stats.options.value("clientaddr").and_then(mountstats::parse_address);
    Mount {
        client_address: source.and_then(|own| own.parse().ok()).or_else(given).filter(|own| !own.is_unspecified()),
        device: device.map(Into::into),
        flags: line.map(|line| MountOptions::parse(line.flags)).unwrap_or_default(),
        read_ahead_kb: device.and_then(|device| snapshot::number(files, &paths::read_ahead(device))),
        server_port: listed_port.flatten().filter(|port| *port != 0).or(stats.server_port()),
        link: interface.filter(|_| !uses_several_links).map(|name| Link::parse(files, name)),
        server_is_local: interface.is_some_and(|name| name == link::LOOPBACK) || stats.server_on_loopback(),
        in_other_network,
        is_automounted: files.links.contains_key(&paths::automounted(&stats.mount_point)),
        stats,
        ..Mount::default()
    }
}

/// By device, for each superblock of this network namespace.
type ServerPorts<'a> = HashMap<&'a str, u16>;

fn server_ports(volumes: &str) -> ServerPorts<'_> {
    let entries = volumes.lines().filter_map(|line| {
        let mut fields = line.split_whitespace().skip(2);
        let port = u16::from_str_radix(fields.next()?, 16).ok()?;
        Some((fields.next()?, port))
    });
    entries.collect()
}

#[cfg(test)]
mod tests;
