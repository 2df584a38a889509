//! The names of files that nfstune is still writing. No sweep reads them.

use std::fs;
use std::path::Path;
use std::time::Duration;

use procfs::process::Process;

use crate::measure::protocol::WORKER_NAME;

const PREFIX: &str = "nfstune-unfinished-";
/// A file of another node's that has not grown for this long has no writer left.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// Says who writes it, so that the next run can tell whether anybody still does.
pub fn name(number: usize) -> String {
    format!("{PREFIX}{number}-{}-{}", std::process::id(), host())
}

pub fn is_unfinished(path: &Path) -> bool {
    writer(path).is_some()
}

pub fn writer(path: &Path) -> Option<(i32, &str)> {
    let (number, rest) = path.file_name()?.to_str()?.strip_prefix(PREFIX)?.split_once('-')?;
    let (pid, host) = rest.split_once('-')?;
    number.parse::<usize>().ok().and(pid.parse().ok()).zip(Some(host))
}

/// Whether the process that wrote a file has gone. `None` where it was on another node.
pub fn has_ended(pid: i32, its_host: &str) -> Option<bool> {
    // After a crash and a reboot, another program may have that number.
    let is_a_worker = |process: Process| process.is_alive() && process.stat().is_ok_and(|it| it.comm == WORKER_NAME);
    (its_host == host()).then(|| !Process::new(pid).is_ok_and(is_a_worker))
}

pub fn is_old(status: &fs::Metadata) -> bool {
    status.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
}

pub fn host() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().replace('/', "_")
}

/// Removes what killed runs left in this folder. Returns the bytes that it removed, and those that it had to leave.
pub fn remove_abandoned(folder: &Path, mut progress: impl FnMut()) -> (u64, u64) {
    let (mut removed_bytes, mut left_bytes) = (0, 0);
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        progress();
        let Some((pid, its_host)) = writer(&path) else { continue };
        let Some(status) = path.symlink_metadata().ok().filter(fs::Metadata::is_file) else { continue };
        let is_removed = (is_old(&status) || has_ended(pid, its_host) == Some(true)) && fs::remove_file(&path).is_ok();
        *if is_removed { &mut removed_bytes } else { &mut left_bytes } += status.len();
    }
    (removed_bytes, left_bytes)
}
