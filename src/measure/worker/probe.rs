//! Asking each of many mounts for its free space, which no cache can answer.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::statfs::{NFS_SUPER_MAGIC, fstatfs};

use super::{parent, place};
use crate::host::escapes::escape_invalid;
use crate::host::mountinfo::MountLine;
use crate::host::paths;
use crate::measure::protocol::{Answer, Reply};

const STACK_BYTES: usize = 256 * 1024;

/// A later mount on an NFS mount's folder, or on one above it.
#[derive(Debug, PartialEq)]
struct Cover {
    /// That of the NFS mount.
    hidden_id: u64,
    mount_point: String,
    fs_type: String,
}

/// Each path has a thread, so that a hung mount delays no other's answer.
pub fn start(paths: Vec<OsString>) -> Result<()> {
    let mut covers = covers(&escape_invalid(&fs::read(paths::MOUNTINFO).unwrap_or_default()));
    for (index, path) in paths.into_iter().enumerate() {
        let cover = covers.remove(Path::new(&path));
        let ask = move || parent::send(&Reply::Probed(index, ask(Path::new(&path), cover)));
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(ask);
        thread.context("cannot start a thread for each mount; name fewer mounts, or raise `ulimit -u`")?;
    }
    Ok(())
}

/// For the last NFS mount at each mount point.
fn covers(mountinfo: &str) -> HashMap<PathBuf, Cover> {
    let (mut later, mut found) = (HashMap::<PathBuf, &str>::new(), HashMap::new());
    for line in mountinfo.lines().rev().filter_map(MountLine::parse) {
        let place = PathBuf::from(line.mount_point());
        if line.is_nfs() && !found.contains_key(&place) {
            let cover = place.ancestors().find_map(|folder| {
                let fs_type = (*later.get(folder)?).to_owned();
                Some(Cover { hidden_id: line.id, mount_point: folder.to_string_lossy().into(), fs_type })
            });
            found.insert(place.clone(), cover);
        }
        later.entry(place).or_insert(line.fs_type);
    }
    found.into_iter().filter_map(|(place, cover)| Some((place, cover?))).collect()
}

fn ask(path: &Path, cover: Option<Cover>) -> Answer {
    let is_denial = |error| matches!(error, Errno::EACCES | Errno::EPERM | Errno::EKEYEXPIRED | Errno::ENOKEY);
    let words = |error: Errno| error.desc().to_lowercase();
    let handle = place::handle_of(path);
    // A mount that was moved keeps its place in the table, so only the path can show that one is hidden.
    let leads_elsewhere = |cover: &Cover| match &handle {
        Ok(handle) => mount_id(handle).is_some_and(|id| id != cover.hidden_id),
        Err(error) => *error == Errno::ENOENT,
    };
    if let Some(Cover { mount_point, fs_type, .. }) = cover.filter(leads_elsewhere) {
        return Answer::Covered { mount_point, fs_type };
    }
    let handle = match handle {
        Ok(handle) => handle,
        Err(error) if is_denial(error) || error == Errno::ENOENT => return Answer::OutOfReach(words(error)),
        Err(error) => return Answer::Error(words(error)),
    };
    match fstatfs(&handle) {
        Ok(found) if found.filesystem_type() == NFS_SUPER_MAGIC => Answer::Given,
        Ok(_) => Answer::OutOfReach("the path leads to another file system".into()),
        Err(error) if is_denial(error) => Answer::Refused(words(error)),
        Err(error) => Answer::Error(words(error)),
    }
}

fn mount_id(handle: &OwnedFd) -> Option<u64> {
    place::fdinfo_field(&fs::read_to_string(format!("/proc/self/fdinfo/{}", handle.as_raw_fd())).ok()?, "mnt_id:")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_later_mount_on_the_folder_or_above_it_may_cover_a_mount() {
        let mounts = ["/a/b nfs", "/a nfs", "/a/c nfs", "/d autofs", "/d nfs", "/d nfs", "/e nfs", "/e tmpfs"];
        let line = |(id, mount): (usize, &&str)| format!("{id} 1 0:1 / {} source rw\n", mount.replace(' ', " rw - "));
        let found = covers(&mounts.iter().enumerate().map(line).collect::<String>());
        let cover = |place: &str, hidden_id, by: &str, fs_type: &str| {
            (PathBuf::from(place), Cover { hidden_id, mount_point: by.into(), fs_type: fs_type.into() })
        };
        assert_eq!(found, [cover("/a/b", 0, "/a", "nfs"), cover("/e", 6, "/e", "tmpfs")].into());
    }
}
