//! Which files are locked or open on this node. It reads only /proc, and so waits on no server.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::place::{Place, fdinfo_field};
use crate::measure::shared_counters::Counters;

#[derive(Default)]
pub struct InUse {
    /// Locked, or open for writing.
    pub held: Files,
    /// Open for reading alone.
    pub read: Files,
}

#[derive(Default)]
pub struct Files {
    inodes: HashSet<u64>,
    /// Files on other mounts, which may be other views of the same export. Kernels before 5.14 give no inode.
    names: HashSet<(OsString, Option<u64>)>,
}

impl InUse {
    /// Without root, only this user's open files show. Everybody's locks do.
    pub fn scan(place: &Place, counters: &Counters) -> Self {
        let mut found = Self::default();
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let is_process = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit);
        for process in entries(Path::new("/proc")).filter(is_process) {
            for descriptor in entries(&process.path().join("fd")) {
                found.add(&process.path(), &descriptor, place);
                counters.beat();
            }
        }
        // Last, since the walk above can take seconds.
        let locks = fs::read_to_string("/proc/locks").unwrap_or_default();
        let locked = locks.lines().filter_map(locked_file).filter(|(device, _)| place.may_alias(device));
        found.held.inodes.extend(locked.map(|(_, inode)| inode));
        found
    }

    fn add(&mut self, process: &Path, descriptor: &fs::DirEntry, place: &Place) -> Option<()> {
        // The link's own mode tells how the file is open. Following the link could hang.
        let is_writer = descriptor.metadata().ok()?.mode() & libc::S_IWUSR != 0;
        let files = if is_writer { &mut self.held } else { &mut self.read };
        let path = fs::read_link(descriptor.path()).ok().filter(|path| path.is_absolute())?;
        let info = fs::read_to_string(process.join("fdinfo").join(descriptor.file_name())).ok()?;
        let inode = fdinfo_field(&info, "ino:");
        if fdinfo_field(&info, "mnt_id:").is_some_and(|mount| place.is_mount_of_same_device(mount)) {
            files.inodes.extend(inode);
        }
        files.names.insert((path.file_name()?.to_owned(), inode));
        Some(())
    }
}

impl Files {
    pub fn has(&self, path: &Path, inode: u64) -> bool {
        let name = path.file_name().unwrap_or_default();
        self.inodes.contains(&inode)
            || [Some(inode), None].into_iter().any(|inode| self.names.contains(&(name.to_owned(), inode)))
    }
}

/// NFS gives such a name to a file that was removed while a process had it open.
pub fn is_deleted_but_open(path: &Path) -> bool {
    let number = path.file_name().and_then(|name| name.to_str()?.strip_prefix(".nfs"));
    number.is_some_and(|digits| digits.len() >= 16 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()))
}

/// The device and inode in a line of /proc/locks. Another reader does not disturb a lease for reading.
fn locked_file(line: &str) -> Option<(String, u64)> {
    let has = |word| line.split_whitespace().any(|found| found == word);
    if (has("LEASE") || has("DELEG")) && !has("WRITE") {
        return None;
    }
    line.split_whitespace().find_map(|word| {
        let [major, minor, inode] = word.split(':').collect::<Vec<_>>()[..] else { return None };
        let hex = |number| u32::from_str_radix(number, 16).ok();
        Some((format!("{}:{}", hex(major)?, hex(minor)?), inode.parse().ok()?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locks_and_their_waiters_name_a_file_and_read_leases_do_not() {
        assert_eq!(locked_file("1: POSIX  ADVISORY  WRITE 812 00:2b:77 0 EOF"), Some(("0:43".into(), 77)));
        assert_eq!(locked_file("2: -> FLOCK  ADVISORY  READ 9 fe:01:5 0 EOF"), Some(("254:1".into(), 5)));
        assert_eq!(locked_file("3: DELEG  ACTIVE    READ 640 00:1a:9 0 EOF"), None);
        assert_eq!(locked_file("4: POSIX  *NOINODE* WRITE 1 <none>:0 0 EOF"), None);
    }
}
