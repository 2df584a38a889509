//! The processes and containers that keep a server's mounts alive. It reads links in /proc, and never follows them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fmt, fs, io, thread};

use super::Mount;
use super::escapes::escape_invalid;
use super::mountinfo::MountLine;

/// A process that waits for a hung server can block readers of its `maps`.
const TIME_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct Holders {
    pub found: Vec<Holder>,
    /// Whether every process could be examined.
    pub complete: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub pid: u32,
    pub command: String,
    pub mount_point: String,
    /// Whether the mount is in a namespace that an unmount here does not reach.
    pub in_other_namespace: bool,
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pid, command, mount_point, .. } = self;
        match self.in_other_namespace {
            true => write!(f, "{command} (pid {pid}) has {mount_point} in its own mount namespace"),
            false => write!(f, "{command} (pid {pid}) uses {mount_point}"),
        }
    }
}

/// Looks through the /proc at `proc`. With `whole_server`, other namespaces' mounts of the same address count too.
pub fn find(proc: &Path, mounts: &[&Mount], whole_server: bool) -> Holders {
    let addresses = mounts.iter().filter_map(|mount| mount.stats.options.value("addr")).filter(|_| whole_server);
    let mut search = Search {
        mount_points: mounts.iter().map(|mount| mount.stats.mount_point.clone().into()).collect(),
        addresses: addresses.map(str::to_owned).collect(),
        own_table: fs::read(proc.join("self/mountinfo")).unwrap_or_default(),
        seen_mounts: HashSet::new(),
    };
    let (sender, receiver) = mpsc::channel();
    let proc = proc.to_owned();
    let scan = move || {
        let entries = fs::read_dir(&proc).into_iter().flatten().flatten();
        let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse::<u32>().ok());
        for pid in pids.filter(|pid| *pid != std::process::id()) {
            let _ = sender.send(search.process(&proc.join(pid.to_string()), pid));
        }
    };
    let mut holders = Holders { found: Vec::new(), complete: thread::Builder::new().spawn(scan).is_ok() };
    let deadline = Instant::now() + TIME_LIMIT;
    loop {
        match receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Ok(holder)) => holders.found.extend(holder),
            Ok(Err(error)) => holders.complete &= error.kind() != io::ErrorKind::PermissionDenied,
            Err(end) => {
                return Holders {
                    complete: holders.complete && end == mpsc::RecvTimeoutError::Disconnected,
                    ..holders
                };
            }
        }
    }
}

struct Search {
    mount_points: HashSet<PathBuf>,
    addresses: HashSet<String>,
    own_table: Vec<u8>,
    /// The lines of other namespaces that have been reported, so that a container is named once.
    seen_mounts: HashSet<String>,
}

impl Search {
    fn process(&mut self, folder: &Path, pid: u32) -> io::Result<Option<Holder>> {
        let holder = |mount_point: String, in_other_namespace| {
            let command = fs::read(folder.join("comm")).map(|name| escape_invalid(name.trim_ascii_end()));
            Holder { pid, command: command.unwrap_or_default(), mount_point, in_other_namespace }
        };
        if let Some(mount_point) = self.separate_mount(&fs::read(folder.join("mountinfo"))?) {
            return Ok(Some(holder(mount_point, true)));
        }
        Ok(self.used_mount(folder)?.map(|mount_point| holder(mount_point, false)))
    }

    /// A mount of the server that is neither ours nor a copy that follows our unmount.
    fn separate_mount(&mut self, table: &[u8]) -> Option<String> {
        if table == self.own_table {
            return None;
        }
        let (table, own_table) = (escape_invalid(table), escape_invalid(&self.own_table));
        let own_ids: HashSet<_> = own_table.lines().filter_map(|line| line.split(' ').next()).collect();
        let mut separate = table.lines().filter_map(|text| {
            let line = MountLine::parse(text).filter(MountLine::is_nfs)?;
            let mount_point = line.mount_point();
            let propagates = text.contains(" master:") || text.contains(" shared:");
            let follows = propagates && self.mount_points.contains(Path::new(&mount_point));
            let is_ours = own_ids.contains(text.split(' ').next()?);
            let is_new = self.addresses.contains(line.server_address()?) && self.seen_mounts.insert(text.to_owned());
            (is_new && !is_ours && !follows).then_some(mount_point)
        });
        let first = separate.next();
        separate.for_each(drop);
        first
    }

    fn used_mount(&self, folder: &Path) -> io::Result<Option<String>> {
        let descriptors = fs::read_dir(folder.join("fd"))?.flatten().map(|entry| entry.path());
        let links = ["cwd", "root", "exe"].map(|link| folder.join(link)).into_iter().chain(descriptors);
        let open = links.filter_map(|link| fs::read_link(link).ok()).find_map(|path| self.holding(&path));
        Ok(open.or_else(|| {
            let maps = escape_invalid(&fs::read(folder.join("maps")).ok()?);
            maps.lines().find_map(|line| self.holding(Path::new(&line[line.find('/')?..])))
        }))
    }

    fn holding(&self, path: &Path) -> Option<String> {
        path.ancestors().find(|folder| self.mount_points.contains(*folder)).map(|folder| folder.display().to_string())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::host::{MountOptions, MountStats};

    #[test]
    fn open_files_mapped_files_and_containers_hold_a_mount() {
        let proc = tempfile::tempdir().unwrap();
        let line =
            |id: u32, place: &str, tag: &str| format!("{id} 1 0:50 / {place} rw{tag} - nfs nas:/x rw,addr=10.0.0.1\n");
        let own = line(30, "/data", " shared:9");
        let processes = [
            ("self", &own, "/", ""),
            ("4200001", &own, "/data/a (deleted)", ""),
            ("4200002", &own, "/database", ""),
            ("4200003", &own, "/", "7f00-7f10 r--p 0 00:32 7   /data/model.bin\n"),
            ("4200004", &line(40, "/volume", ""), "/", ""),
            ("4200005", &line(50, "/data", " master:9"), "/", ""),
        ];
        for (pid, table, open, maps) in processes {
            let folder = proc.path().join(pid);
            fs::create_dir_all(folder.join("fd")).unwrap();
            symlink(open, folder.join("fd/3")).unwrap();
            for (name, text) in [("mountinfo", table.as_str()), ("maps", maps), ("comm", "job\n")] {
                fs::write(folder.join(name), text).unwrap();
            }
        }
        let stats = MountStats {
            mount_point: "/data".into(),
            options: MountOptions::parse("addr=10.0.0.1"),
            ..MountStats::default()
        };
        let holders = find(proc.path(), &[&Mount { stats, ..Mount::default() }], true);
        let mut found: Vec<_> = holders.found.iter().map(ToString::to_string).collect();
        found.sort();
        let container = "job (pid 4200004) has /volume in its own mount namespace";
        assert_eq!(found, ["job (pid 4200001) uses /data", "job (pid 4200003) uses /data", container]);
        assert!(holders.complete);
    }
}
