//! What is particular to an unpacked sosreport, or to any other copy of a root.

use std::collections::BTreeMap;
use std::path::Path;

use super::Source;
use crate::host::{paths, rpcctl};

/// The most telling first.
const MOUNT_TABLES: [&str; 3] = [paths::MOUNTSTATS, paths::MOUNTINFO, paths::MOUNTS];

impl Source {
    /// The copy in `folder`, or in the one folder that an archive left there. `None` if it has no table of mounts.
    ///
    /// Without `pid`, a copy that lacks /proc/self is seen through the lowest process that it has.
    pub fn of_copy(folder: &Path, pid: Option<u32>) -> Option<Self> {
        let top = Self { root: folder.to_owned(), pid };
        let inner = top.list("/", "").into_iter().map(|name| Self { root: folder.join(name), pid });
        top.with_a_mount_table().or_else(|| {
            let mut copies = inner.filter_map(|source| source.with_a_mount_table());
            copies.next().filter(|_| copies.next().is_none())
        })
    }

    fn with_a_mount_table(&self) -> Option<Self> {
        let mut pids: Vec<Option<u32>> = vec![self.pid];
        if self.pid.is_none() {
            pids.extend(self.list("/proc", "").iter().filter_map(|name| name.parse().ok()).map(Some));
            pids.sort_unstable();
        }
        let views = || pids.iter().map(|pid| Self { root: self.root.clone(), pid: *pid });
        let tables = MOUNT_TABLES.iter().filter(|table| self.pid.is_none() || **table != paths::MOUNTS);
        tables.into_iter().find_map(|table| views().find(|view| view.open(table).is_ok()))
    }

    /// What `date --utc` printed when the sosreport was made.
    pub fn date_of_copy(&self) -> Option<String> {
        self.read("/sos_commands/date/date_--utc")
    }

    /// Fills gaps from the output of commands, which is all that some sosreports have.
    pub(super) fn copy_command_output(&self, files: &mut BTreeMap<String, String>) {
        if !files.keys().any(|path| path.starts_with(paths::SWITCHES)) {
            files.extend(rpcctl::as_sysfs(&self.read("/sos_commands/nfs/rpcctl_xprt_show").unwrap_or_default()));
        }
        let first_of = |places: &[&str]| places.iter().find_map(|place| self.read(place));
        let mut fill = |path: &str, value: &str| _ = files.entry(path.into()).or_insert_with(|| format!("{value}\n"));
        for line in self.read("/sos_commands/kernel/sysctl_-a").unwrap_or_default().lines() {
            if let Some((name, value)) = line.strip_prefix("sunrpc.").and_then(|rest| rest.split_once(" = ")) {
                fill(&format!("{}/{name}", paths::SUNRPC_SYSCTLS), value);
            }
        }
        let uname = first_of(&["/sos_commands/kernel/uname_-a", "/uname"]).unwrap_or_default();
        if let Some([_, hostname, release]) = uname.split_whitespace().collect::<Vec<_>>().first_chunk() {
            fill(paths::HOSTNAME, hostname);
            fill(paths::KERNEL_RELEASE, release);
        }
        let hostname = first_of(&["/sos_commands/host/hostname", "/hostname", "/etc/hostname"]).unwrap_or_default();
        hostname.lines().take(1).for_each(|name| fill(paths::HOSTNAME, name));
    }
}
