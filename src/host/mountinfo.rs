//! /proc/self/mountinfo, which adds each mount's device and its server's address.
//!
//! procfs would split a name at a no-break space, and leaves its escapes in.

use super::escapes::unescape;

#[derive(Clone, Debug, PartialEq)]
pub struct MountLine<'a> {
    /// The superblock's `major:minor`.
    pub device: &'a str,
    escaped_mount_point: &'a str,
    pub fs_type: &'a str,
    super_options: &'a str,
}

impl<'a> MountLine<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (mount, superblock) = line.split_once(" - ")?;
        let (mut mount, mut superblock) = (mount.split(' '), superblock.split(' '));
        let device = mount.nth(2).filter(|device| device.bytes().all(|byte| byte.is_ascii_digit() || byte == b':'))?;
        let (escaped_mount_point, fs_type) = (mount.nth(1)?, superblock.next()?);
        Some(Self { device, escaped_mount_point, fs_type, super_options: superblock.nth(1)? })
    }

    pub fn mount_point(&self) -> String {
        unescape(self.escaped_mount_point)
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
