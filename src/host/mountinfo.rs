//! /proc/self/mountinfo, which adds each mount's device and its server's address.
//!
//! procfs would split a name at a no-break space, and leaves its escapes in.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::escapes::unescape;

#[derive(Clone, Debug, PartialEq)]
pub struct MountLine<'a> {
    pub id: u64,
    /// The superblock's `major:minor`.
    pub device: &'a str,
    escaped_mount_point: &'a str,
    /// Those of this mount alone, such as `ro` and `nosuid`.
    pub flags: &'a str,
    pub fs_type: &'a str,
    escaped_source: &'a str,
    pub super_options: &'a str,
}

impl<'a> MountLine<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (mount, superblock) = line.split_once(" - ")?;
        let (mut mount, mut superblock) = (mount.split(' '), superblock.split(' '));
        Some(Self {
            id: mount.next()?.parse().ok()?,
            device: mount.nth(1).filter(|device| device.bytes().all(|byte| byte.is_ascii_digit() || byte == b':'))?,
            escaped_mount_point: mount.nth(1)?,
            flags: mount.next()?,
            fs_type: superblock.next()?,
            escaped_source: superblock.next()?,
            super_options: superblock.next()?,
        })
    }

    pub fn source(&self) -> String {
        unescape(self.escaped_source)
    }

    pub fn mount_point(&self) -> String {
        unescape(self.escaped_mount_point)
    }

    /// As an entry of mountstats without counters.
    pub(super) fn to_entry(&self) -> String {
        entry([self.escaped_source, self.escaped_mount_point, self.fs_type, self.super_options])
    }

    pub fn is_nfs(&self) -> bool {
        matches!(self.fs_type, "nfs" | "nfs4")
    }

    /// That of the connections, which after trunking discovery need not be the one that was mounted.
    pub fn server_address(&self) -> Option<&'a str> {
        self.super_options.split(',').find_map(|option| option.strip_prefix("addr="))
    }
}

pub fn nfs_lines(text: &str) -> impl Iterator<Item = MountLine<'_>> {
    text.lines().filter_map(MountLine::parse).filter(MountLine::is_nfs)
}

/// The mount points of the NFS mounts that lie on or under an autofs mount.
pub(super) fn automounted(text: &str) -> impl Iterator<Item = String> {
    let triggers = text.lines().filter_map(MountLine::parse).filter(|line| line.fs_type == "autofs");
    let folders: HashSet<PathBuf> = triggers.map(|line| line.mount_point().into()).collect();
    let places = nfs_lines(text).map(|line| line.mount_point());
    places.filter(move |place| Path::new(place).ancestors().any(|folder| folders.contains(folder)))
}

/// An NFS line of /proc/mounts as an entry of mountstats without counters.
pub(super) fn entry_of_mounts_line(line: &str) -> Option<String> {
    let fields = *line.split(' ').take(4).collect::<Vec<_>>().first_chunk()?;
    matches!(fields, [_, _, "nfs" | "nfs4", _]).then(|| entry(fields))
}

fn entry([source, folder, fs_type, options]: [&str; 4]) -> String {
    format!("device {source} mounted on {folder} with fstype {fs_type}\n\topts:\t{options}\n")
}
