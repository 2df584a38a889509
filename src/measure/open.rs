//! Opening a user's file without leaving a trace on it.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Opens with further `flags`. The access time stays as it is where the kernel allows that: for the owner and root.
pub fn for_reading(path: &Path, flags: i32) -> io::Result<File> {
    let open = |flags| OpenOptions::new().read(true).custom_flags(flags).open(path);
    match open(flags | libc::O_NOATIME) {
        Err(error) if error.raw_os_error() == Some(libc::EPERM) => open(flags),
        opened => opened,
    }
}

/// The same file, whatever its name is by now, opened afresh.
pub fn reopened(file: &File) -> io::Result<File> {
    for_reading(Path::new(&format!("/proc/self/fd/{}", file.as_raw_fd())), 0)
}
