//! The kernel's settings among the samples, as `grep -H . FILE...` prints them.

use std::collections::{BTreeMap, BTreeSet};

use crate::host::mountinfo::{self, MountLine};
use crate::host::mountstats::MOST_MOUNTS;
use crate::host::{Tunable, is_figure, paths};

#[derive(Debug, Default)]
pub struct Settings {
    files: BTreeMap<String, String>,
    /// By the mount's id.
    mountinfo: BTreeMap<u64, String>,
}

impl Settings {
    /// Returns whether the text had any.
    pub fn read(&mut self, text: &str) -> bool {
        let lines = text.lines().map(str::trim).filter(|line| line.starts_with('/'));
        // A device's number has a colon, in a line of mountinfo and in the path of its read-ahead.
        let parts = lines.filter_map(|line| {
            if line.starts_with(paths::MOUNTINFO) { line.split_once(':') } else { line.rsplit_once(':') }
        });
        parts.filter(|(path, value)| self.add(path, value)).count() > 0
    }

    fn add(&mut self, path: &str, value: &str) -> bool {
        if self.files.len() + self.mountinfo.len() > MOST_MOUNTS {
            return false;
        }
        if let Some(line) = MountLine::parse(value).filter(|line| path == paths::MOUNTINFO && line.is_nfs()) {
            self.mountinfo.insert(line.id, format!("{value}\n"));
            return true;
        }
        let is_name = [paths::HOSTNAME, paths::KERNEL_RELEASE].contains(&path) && !value.contains(' ');
        let is_setting = || Tunable::ALL.into_iter().flat_map(paths::of_setting).any(|known| known == path);
        let is_kept = is_name || is_figure(value) && (device_of(path).is_some() || is_setting());
        self.files.extend(is_kept.then(|| (path.into(), format!("{value}\n"))));
        is_kept
    }

    /// As the files of a snapshot.
    pub fn into_files(mut self) -> BTreeMap<String, String> {
        let table: String = self.mountinfo.into_values().collect();
        let devices: BTreeSet<&str> = mountinfo::nfs_lines(&table).map(|line| line.device).collect();
        self.files.retain(|path, _| device_of(path).is_none_or(|device| devices.contains(device)));
        self.files.extend(Some((paths::MOUNTINFO.into(), table)).filter(|(_, table)| !table.is_empty()));
        self.files
    }
}

/// The names that the nodes in a text gave themselves.
pub fn hostnames(text: &str) -> BTreeSet<&str> {
    let names = text.lines().filter_map(|line| line.trim().strip_prefix(paths::HOSTNAME)?.strip_prefix(':'));
    names.filter(|name| !name.is_empty() && !name.contains(' ')).collect()
}

fn device_of(path: &str) -> Option<&str> {
    path.rsplit('/').nth(1).filter(|device| paths::read_ahead(device) == path)
}
