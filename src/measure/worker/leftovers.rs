//! The label at the start of each scratch file, and finding by it the files that a crashed node left.

use std::cell::LazyCell;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::in_use::{InUse, is_deleted_but_open};
use super::place::Place;
use super::unfinished;
use crate::measure::engine::LABEL_BYTES;
use crate::measure::open::for_reading;
use crate::measure::shared_counters::Counters;
use crate::run::DataFile;

/// The number of the process and the name of its node follow.
const LABEL: &str = "nfstune scratch file, of no use after its sweep: ";
/// The search lists and opens no more than this.
const MOST_ENTRIES: usize = 50_000;
const MOST_OPENED: usize = 64;

pub fn label() -> [u8; LABEL_BYTES] {
    let text = format!("{LABEL}{} {}", std::process::id(), unfinished::host());
    std::array::from_fn(|place| text.as_bytes().get(place).copied().unwrap_or(b'\n'))
}

/// In a fleet's sweep, recent files are those of the other nodes, which opening them would disturb.
pub fn find(place: &Place, is_in_a_fleet: bool, counters: &Counters) -> Vec<DataFile> {
    let entries = fs::read_dir(&place.path).into_iter().flatten().flatten().take(MOST_ENTRIES);
    let paths = entries.inspect(|_| counters.beat()).map(|entry| entry.path());
    let with_status = |path: PathBuf| Some((path.symlink_metadata().ok().filter(fs::Metadata::is_file)?, path));
    let suspects = paths.filter(|path| is_deleted_but_open(path) || unfinished::is_unfinished(path));
    let suspects = suspects.filter_map(with_status).filter(|(status, _)| !is_in_a_fleet || unfinished::is_old(status));
    let in_use = LazyCell::new(|| InUse::scan(place, counters));
    let is_left = |(status, path): &(fs::Metadata, PathBuf)| {
        // A private mount is another client, whose open could cost this node a lock.
        let is_open_here = [&in_use.held, &in_use.read].iter().any(|files| files.has(path, status.ino()));
        let named = || unfinished::writer(path).map(|(pid, host)| (pid, host.to_owned()));
        let has_ended = |(pid, host): (i32, String)| unfinished::has_ended(pid, &host).unwrap_or(true);
        !is_open_here && named().or_else(|| labelled_writer(path)).is_some_and(has_ended)
    };
    let listed =
        |(status, path): (fs::Metadata, PathBuf)| DataFile { path: path.to_string_lossy().into(), bytes: status.len() };
    suspects.take(MOST_OPENED).filter(is_left).map(listed).collect()
}

fn labelled_writer(path: &Path) -> Option<(i32, String)> {
    let mut start = [0; LABEL_BYTES];
    for_reading(path, libc::O_NOFOLLOW | libc::O_NONBLOCK).ok()?.read_exact(&mut start).ok()?;
    let (pid, host) = str::from_utf8(&start).ok()?.strip_prefix(LABEL)?.trim_end().split_once(' ')?;
    Some((pid.parse().ok()?, host.into()))
}
