//! What sets the read-ahead of a new mount: nfsrahead with nfs.conf, and other udev rules.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::scan::{Joining, Line, Span};
use super::tree::{File, Tree};
use super::{Configured, Origin, ini};

const ATTRIBUTE: &str = "ATTR{read_ahead_kb}";

#[derive(Clone, Debug, Default)]
pub struct ReadAhead {
    /// The keys of nfs.conf's `[nfsrahead]`: `nfs`, `nfs4` and `default`.
    pub nfs_conf: BTreeMap<String, Configured>,
    /// The udev rules that can set it, in the order in which they run.
    pub rules: Vec<ReadAheadRule>,
}

#[derive(Clone, Debug)]
pub struct ReadAheadRule {
    /// `%c` where a program gives the value, and empty where a command writes it.
    pub sets: Configured,
    pub runs_nfsrahead: bool,
    /// Whether it tests for NFS. One that does not also hits other file systems.
    pub matches_nfs_alone: bool,
}

impl ReadAhead {
    /// What a new mount of type `nfs` or `nfs4` gets, in KiB; `None` where it is the default or cannot be told.
    pub fn at_mount(&self, fs_type: &str) -> Option<&Configured> {
        let last = self.rules.last()?;
        let set = if last.runs_nfsrahead { self.in_nfs_conf(fs_type) } else { Some(&last.sets) };
        set.filter(|set| set.number().is_some())
    }

    /// What nfs.conf asks for, which counts only where nfsrahead's rule runs last.
    pub fn in_nfs_conf(&self, fs_type: &str) -> Option<&Configured> {
        self.nfs_conf.get(fs_type).or_else(|| self.nfs_conf.get("default"))
    }

    pub fn nfsrahead_rule(&self) -> Option<&Origin> {
        self.rules.iter().find(|rule| rule.runs_nfsrahead).map(|rule| &rule.sets.origin)
    }

    pub(super) fn read(tree: &Tree, udev_rules: &[Rc<File>]) -> Self {
        let mut found = Self::default();
        for file in tree.with_drop_ins("/etc/nfs.conf") {
            for entry in ini::entries(&file).iter().filter(|entry| entry.section.eq_ignore_ascii_case("nfsrahead")) {
                found.nfs_conf.insert(entry.key.to_lowercase(), entry.setting(&file));
            }
        }
        for file in udev_rules {
            found.rules.extend(file.lines(Joining::Backslash).iter().filter_map(|line| rule(file, line)));
        }
        found
    }
}

fn rule(file: &File, line: &Line) -> Option<ReadAheadRule> {
    let text = std::str::from_utf8(&file.bytes[line.span.clone()]).ok()?;
    let by_command = ["RUN", "nfs", "/read_ahead_kb"].into_iter().all(|part| text.contains(part));
    let value = assigned(text, line).or(by_command.then_some(line.span.end..line.span.end))?;
    if text.contains("SUBSYSTEM==") && !text.contains("bdi") {
        return None;
    }
    let matches_nfs_alone = text.contains("nfs");
    // A rule for devices that it names, such as `KERNEL=="btrfs-*"`, leaves NFS's `0:N` alone.
    if !matches_nfs_alone && text.contains("KERNEL==") && !text.contains("KERNEL==\"0:") {
        return None;
    }
    file.keep(&line.span);
    let runs_nfsrahead = text.contains("nfsrahead");
    Some(ReadAheadRule { sets: file.configured(line, value), runs_nfsrahead, matches_nfs_alone })
}

fn assigned(text: &str, line: &Line) -> Option<Span> {
    let (_, after) = text.rsplit_once(ATTRIBUTE)?;
    let quoted = after.trim_start().trim_start_matches(':').strip_prefix('=')?.trim_start().strip_prefix('"')?;
    let start = line.span.end - quoted.len();
    Some(start..start + quoted.find('"')?)
}
