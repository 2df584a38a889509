//! Taking a snapshot: the files that bear on NFS, and no others.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use super::routes::Routes;
use super::{Source, is_figure, lines_where};
use crate::host::link::{DEEPEST_STACK, LOOPBACK};
use crate::host::mountinfo::{self, MountLine};
use crate::host::mountstats::{self, parse_address};
use crate::host::{config, paths, transports};
use crate::run::HostSnapshot;

const MODULES: [&str; 3] = ["sunrpc", "nfs", "nfsv4"];
/// The identity of the client, and switches for debugging, one of which logs every RPC task when it is read.
const LEFT_UNREAD: [&str; 5] = ["nfs4_unique_id", "rpc_debug", "nfs_debug", "nfsd_debug", "nlm_debug"];
const INTERFACE_FILES: [&str; 7] =
    ["speed", "operstate", "mtu", "bonding/mode", "bonding/slaves", "bonding/active_slave", "bonding/xmit_hash_policy"];
/// The ports of guests and containers on a bridge.
const GUEST_PORTS: [&str; 3] = ["veth", "tap", "vnet"];

impl Source {
    /// Never touches a mount. What cannot be read is left out.
    pub fn capture(&self) -> HostSnapshot {
        let mut snapshot = HostSnapshot::default();
        let files = &mut snapshot.files;
        // A copy may have been pasted, so only the parser can tell where its entries lie.
        let entries = if self.is_live() { self.mountstats().ok() } else { self.read(paths::MOUNTSTATS) };
        files.extend(entries.map(|entries| (paths::MOUNTSTATS.into(), entries)));
        if let Some(table) = self.read(paths::MOUNTINFO) {
            let is_nfs = |line: &str| MountLine::parse(line).is_some_and(|line| line.is_nfs());
            files.insert(paths::MOUNTINFO.into(), lines_where(&table, is_nfs));
            snapshot
                .links
                .extend(mountinfo::automounted(&table).map(|place| (paths::automounted(&place), String::new())));
        }
        self.copy_lines(files, paths::MEMINFO, |line| line.starts_with("MemTotal:"));
        for path in
            [paths::HOSTNAME, paths::KERNEL_RELEASE, paths::NFS_VOLUMES].into_iter().chain(paths::WRITEBACK_SYSCTLS)
        {
            self.copy(files, path.into());
        }
        for folder in MODULES.map(paths::module_parameters).into_iter().chain([paths::SUNRPC_SYSCTLS.into()]) {
            for name in self.list(&folder, "").iter().filter(|name| !LEFT_UNREAD.contains(&name.as_str())) {
                let path = format!("{folder}/{name}");
                files.extend(self.read(&path).filter(|text| is_figure(text)).map(|text| (path, text)));
            }
        }
        self.copy_transports(files);
        if !self.is_live() {
            self.copy_lines(files, paths::MOUNTS, |line| mountinfo::entry_of_mounts_line(line).is_some());
            self.copy_command_output(files);
        }
        self.copy_superblocks(&mut snapshot);
        self.copy_links_to_servers(&mut snapshot);
        config::capture(&self.root, &mut snapshot);
        snapshot
    }

    /// The NFS entries of mountstats, verbatim.
    pub fn mountstats(&self) -> std::io::Result<String> {
        Ok(mountstats::entries(&self.try_read(paths::MOUNTSTATS)?).map(|(_, entry)| entry).collect())
    }

    /// The same, each with its mount point.
    pub fn nfs_entries(&self) -> Vec<(String, String)> {
        let text = self.read(paths::MOUNTSTATS).unwrap_or_default();
        mountstats::entries(&text).map(|(header, entry)| (header.mount_point, entry.into())).collect()
    }

    pub(super) fn copy(&self, files: &mut BTreeMap<String, String>, path: String) {
        files.extend(self.read(&path).map(|text| (path, text)));
    }

    fn copy_lines(&self, files: &mut BTreeMap<String, String>, path: &str, keep: impl FnMut(&str) -> bool) {
        files.extend(self.read(path).map(|text| (path.into(), lines_where(&text, keep))));
    }

    fn copy_link(&self, snapshot: &mut HostSnapshot, path: String) {
        snapshot.links.extend(self.read_link(&path).map(|target| (path, target)));
    }

    pub(super) fn copy_transports(&self, files: &mut BTreeMap<String, String>) {
        for switch in self.list(paths::SWITCHES, "switch-") {
            let switch = format!("{}/{switch}", paths::SWITCHES);
            for transport in self.list(&switch, "xprt-") {
                for file in [transports::INFO_FILE, transports::ADDRESS_FILE] {
                    self.copy(files, format!("{switch}/{transport}/{file}"));
                }
            }
        }
    }

    fn copy_superblocks(&self, snapshot: &mut HostSnapshot) {
        let mountinfo = snapshot.files.get(paths::MOUNTINFO).cloned().unwrap_or_default();
        for device in mountinfo::nfs_lines(&mountinfo).map(|line| line.device).collect::<BTreeSet<_>>() {
            self.copy(&mut snapshot.files, paths::read_ahead(device));
            self.copy_link(snapshot, paths::switch_link(device));
        }
    }

    fn copy_links_to_servers(&self, snapshot: &mut HostSnapshot) {
        let servers = server_addresses(snapshot);
        if servers.is_empty() {
            return;
        }
        let routes = Routes::read(self);
        let mut interfaces = BTreeSet::new();
        for (server, interface) in servers.iter().filter_map(|server| Some((server, routes.interface_to(*server)?))) {
            snapshot.links.insert(paths::route(*server), interface.into());
            snapshot.links.extend(routes.source_address(*server).map(|own| (paths::source(*server), own.to_string())));
            interfaces.insert(interface);
        }
        for interface in interfaces.into_iter().filter(|name| *name != LOOPBACK) {
            self.copy_interface(snapshot, interface, DEEPEST_STACK);
        }
    }

    fn copy_interface(&self, snapshot: &mut HostSnapshot, name: &str, depth: usize) {
        if depth == 0 || name.contains('/') {
            return;
        }
        let folder = paths::interface(name);
        INTERFACE_FILES.iter().for_each(|file| self.copy(&mut snapshot.files, format!("{folder}/{file}")));
        self.copy_link(snapshot, folder.clone());
        self.copy_link(snapshot, format!("{folder}/device/driver"));
        let ports = snapshot.files.get(&format!("{folder}/bonding/slaves")).map(String::as_str).unwrap_or_default();
        let mut lower: BTreeSet<String> = ports.split_whitespace().map(Into::into).collect();
        for entry in self.list(&folder, "lower_") {
            let below = entry.trim_start_matches("lower_");
            if !GUEST_PORTS.iter().any(|kind| below.starts_with(kind)) {
                self.copy_link(snapshot, format!("{folder}/{entry}"));
                lower.insert(below.into());
            }
        }
        lower.iter().for_each(|below| self.copy_interface(snapshot, below, depth - 1));
    }
}

fn server_addresses(snapshot: &HostSnapshot) -> BTreeSet<IpAddr> {
    match (snapshot.files.get(paths::MOUNTINFO), snapshot.files.get(paths::MOUNTSTATS)) {
        (Some(text), _) => {
            mountinfo::nfs_lines(text).filter_map(|line| parse_address(line.server_address()?)).collect()
        }
        (None, Some(text)) => mountstats::parse(text).iter().filter_map(|stats| stats.server_address()).collect(),
        (None, None) => BTreeSet::new(),
    }
}
