//! Where a path lies: its real name and its mount.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use nix::fcntl::{OFlag, open};
use nix::sys::stat::{FileStat, Mode, fstat};

use crate::host::escapes::escape_invalid;
use crate::host::mountinfo::MountLine;
use crate::host::{MountOptions, Tunable, paths};
use crate::run::{DataFile, Target};
use crate::units::KIB;

/// One line of mountinfo.
#[derive(Clone, Default)]
struct Entry {
    id: Option<u64>,
    device: String,
    mount_point: String,
    fs_type: String,
    is_nfs: bool,
    options: MountOptions,
}

impl Entry {
    fn parse(text: &str) -> Option<Self> {
        let line = MountLine::parse(text)?;
        Some(Self {
            id: Some(line.id),
            device: line.device.into(),
            mount_point: line.mount_point(),
            fs_type: line.fs_type.into(),
            is_nfs: line.is_nfs(),
            options: MountOptions::parse(line.super_options),
        })
    }
}

pub struct Place {
    /// With no symbolic link in it.
    pub path: PathBuf,
    pub status: FileStat,
    handle: OwnedFd,
    mount: Entry,
    mounts: Vec<Entry>,
    mount_points: HashSet<PathBuf>,
}

impl Place {
    pub fn find(path: &Path) -> io::Result<Self> {
        let handle = handle_of(path)?;
        let descriptor = handle.as_raw_fd();
        let id = fdinfo_field(&fs::read_to_string(format!("/proc/self/fdinfo/{descriptor}"))?, "mnt_id:");
        let mounts: Vec<_> = escape_invalid(&fs::read(paths::MOUNTINFO)?).lines().filter_map(Entry::parse).collect();
        Ok(Self {
            path: fs::read_link(format!("/proc/self/fd/{descriptor}"))?,
            status: fstat(&handle)?,
            handle,
            // In a chroot, the root's own mount is not listed.
            mount: mounts.iter().find(|mount| mount.id == id).cloned().unwrap_or_default(),
            mount_points: mounts.iter().map(|mount| PathBuf::from(&mount.mount_point)).collect(),
            mounts,
        })
    }

    pub fn target(&self, name: &str, files: Vec<DataFile>) -> Target {
        let Entry { mount_point, device, fs_type, .. } = self.mount.clone();
        Target { path: name.into(), mount_point, device, fs_type, private_mount: false, files, scratch: None }
    }

    pub fn is_folder(&self) -> bool {
        self.status.st_mode & libc::S_IFMT == libc::S_IFDIR
    }

    pub fn fs_type(&self) -> &str {
        &self.mount.fs_type
    }

    pub fn is_nfs(&self) -> bool {
        self.mount.is_nfs
    }

    /// Whether it is NFS that neither checks nor decrypts data in the reader's memory, as krb5i and krb5p do.
    pub fn is_plain_nfs(&self) -> bool {
        self.is_nfs() && !matches!(self.mount.options.value("sec"), Some("krb5i" | "krb5p"))
    }

    /// `None` on a file system that has no device of its own to tell.
    pub fn read_ahead_bytes(&self) -> Option<u64> {
        let device = &self.mount.device;
        let of_whole_disk = format!("/sys/dev/block/{device}/../bdi/{}", Tunable::ReadAhead);
        let text = fs::read_to_string(paths::read_ahead(device)).or_else(|_| fs::read_to_string(of_whole_disk));
        text.ok()?.trim().parse::<u64>().ok()?.checked_mul(KIB)
    }

    /// `None` where the server reports no size at all.
    pub fn free_bytes(&self) -> io::Result<Option<u64>> {
        let space = nix::sys::statvfs::fstatvfs(&self.handle)?;
        Ok((space.blocks() > 0).then(|| space.blocks_available().saturating_mul(space.fragment_size())))
    }

    pub fn is_mount_point(&self, path: &Path) -> bool {
        self.mount_points.contains(path)
    }

    /// Whether a folder is on the same file system. On NFS, a folder may turn into a mount once it is opened.
    pub fn holds(&self, folder: &FileStat) -> bool {
        !self.is_nfs() || folder.st_dev == self.status.st_dev
    }

    /// Whether a file on this device could be one of ours. One export can be mounted as several devices.
    pub fn may_alias(&self, device: &str) -> bool {
        let listed = self.mounts.iter().find(|mount| mount.device == device);
        device == self.mount.device || (self.is_nfs() && listed.is_none_or(|mount| mount.is_nfs))
    }

    pub fn is_mount_of_same_device(&self, id: u64) -> bool {
        self.mounts.iter().any(|mount| mount.id == Some(id) && self.may_alias(&mount.device))
    }
}

/// Opens nothing for reading, so neither a pipe nor a locked file notices.
pub fn handle_of(path: &Path) -> nix::Result<OwnedFd> {
    let handle = |flags| open(path, OFlag::O_PATH | OFlag::O_CLOEXEC | flags, Mode::empty());
    // Only a lookup that asks for a folder wakes the automounter.
    handle(OFlag::O_DIRECTORY).or_else(|_| handle(OFlag::empty()))
}

/// A number in a descriptor's fdinfo.
pub fn fdinfo_field(info: &str, name: &str) -> Option<u64> {
    info.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
}
