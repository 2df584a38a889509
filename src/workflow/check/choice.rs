//! Which mounts to check: those that were named, or all that are live or should be.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::advice::{Finding, Severity};
use crate::check::{Baseline, NOT_MOUNTED};
use crate::host::{Host, Mount};
use crate::measure::Answer;
use crate::text::closest;

pub struct Chosen {
    pub mount_point: String,
    /// Where it is in `Host::mounts`; `None` where it is not mounted.
    pub place: Option<usize>,
    /// The file or folder to read, where the user named one below the mount point.
    pub path: Option<PathBuf>,
    /// `None` where it was not asked.
    pub answer: Option<Answer>,
}

/// Mounts of one superblock are as fast as each other, so one sweep does for them all.
pub type LoadKey = (usize, Option<PathBuf>);

/// `named` has each name as it was typed, and the path in an NFS mount that it leads to.
pub fn choose<'a>(
    host: &Host,
    baseline: &Baseline,
    named: impl ExactSizeIterator<Item = (&'a PathBuf, Option<PathBuf>)>,
) -> Vec<Chosen> {
    let live = || host.mounts.iter().map(|mount| mount.stats.mount_point.as_str());
    let defined = host.unmounted().into_iter().map(|found| found.mount_point.as_str());
    let missing: Vec<&str> = defined.chain(baseline.lacking_on(host)).collect();
    let due = || missing.iter().copied();
    let wanted: Vec<(String, Option<PathBuf>)> = if named.len() == 0 {
        live().chain(due()).map(|place| (place.to_owned(), None)).collect()
    } else {
        named.map(|(typed, located)| of_name(host, due(), typed, located)).collect()
    };
    // Of several at one mount point, the last is on top.
    let places: HashMap<_, _> = live().zip(0..).collect();
    let mut seen = HashSet::new();
    let distinct = wanted.into_iter().filter(|(mount_point, _)| seen.insert(mount_point.clone()));
    distinct
        .map(|(mount_point, path)| Chosen {
            place: places.get(&*mount_point).copied(),
            mount_point,
            path,
            answer: None,
        })
        .collect()
}

fn of_name<'a>(
    host: &Host,
    due: impl Iterator<Item = &'a str>,
    typed: &Path,
    located: Option<PathBuf>,
) -> (String, Option<PathBuf>) {
    if let Some(mount) = host.mounts.iter().find(|mount| Path::new(&mount.stats.export) == typed) {
        return (mount.stats.mount_point.clone(), None);
    }
    let path: PathBuf = std::path::absolute(typed).unwrap_or_else(|_| typed.into()).components().collect();
    let holder = located.and_then(|located| host.mount_holding(&located)).map(|mount| mount.stats.mount_point.as_str());
    // A mount that is missing inside a live one leaves a folder of that one.
    let missing = due.filter(|place| path.starts_with(place) && holder.is_none_or(|live| live.len() < place.len()));
    match (missing.max_by_key(|place| place.len()), holder) {
        (Some(place), _) => (place.into(), None),
        (None, Some(place)) => (place.into(), (path != Path::new(place)).then_some(path)),
        (None, None) if typed.to_string_lossy().contains(":/") => (typed.to_string_lossy().into(), None),
        (None, None) => (path.to_string_lossy().into(), None),
    }
}

impl Chosen {
    pub fn mount<'a>(&self, host: &'a Host) -> Option<&'a Mount> {
        host.mounts.get(self.place?)
    }

    /// `None` where it cannot be read.
    pub fn load_key(&self, host: &Host) -> Option<LoadKey> {
        let mount = self.mount(host).filter(|_| self.answer == Some(Answer::Given))?;
        Some((mount.counter_group.id(), self.path.clone()))
    }

    /// For a mount that only the command line asks for.
    pub fn missing(&self, host: &Host) -> Finding {
        let place = &self.mount_point;
        let similar = closest(place, host.mounts.iter().map(|mount| mount.stats.mount_point.as_str()));
        let fix = match (host.config.definitions.of(place).first(), similar) {
            (Some(found), _) => format!("{} defines it: mount it, and read the error if that fails.", found.origin),
            (None, Some(similar)) => format!("Mount it, or correct the name: this node has {similar}."),
            (None, None) => "Define it in /etc/fstab, and mount it.".into(),
        };
        let message = format!("{place} is not mounted over NFS. {fix}");
        Finding { mount_point: Some(place.clone()), ..Finding::general(NOT_MOUNTED, Severity::Error, message) }
    }
}
