//! A host at rest, with all that is derived from it.

use std::cmp::Reverse;

use anyhow::Result;

use super::adviser::Adviser;
use super::outcome::{Advice, Finding, Severity};
use crate::diagnosis::period_name;
use crate::host::limits::{self, HostSetting, MountLimit};
use crate::host::{Host, Mount};
use crate::import::capture::Capture;
use crate::observe::lifetime::{self, OperationTime, Period, Periods, Traffic};
use crate::run::Unread;

/// The rules take most of the time, so mounts past this many are only listed.
const MOST_EXAMINED: usize = 10_000;

#[derive(Debug)]
pub struct Inspection {
    pub host: Host,
    pub settings: Vec<HostSetting>,
    /// Those of the host and of the chosen mounts, most severe first.
    pub findings: Vec<Finding>,
    places: Vec<usize>,
    examined: Vec<MountInspection>,
}

#[derive(Debug)]
pub struct MountInspection {
    pub limits: Vec<MountLimit>,
    pub whole: Work,
    /// Where a capture has the mount more than once.
    pub latest: Option<Work>,
    pub traffic: Option<Traffic>,
    pub advice: Advice,
}

/// Where the time went in one period.
#[derive(Debug)]
pub struct Work {
    pub period: String,
    /// `None` where the source gives only rates.
    pub seconds: Option<f64>,
    pub operations: Vec<OperationTime>,
}

impl Work {
    fn of(period: &Period) -> Self {
        let seconds = period.has_counts().then_some(period.interval.seconds);
        Self { period: period_name(period), seconds, operations: lifetime::operations(period) }
    }
}

impl Inspection {
    /// Inspects the mounts at these places in `host.mounts`.
    pub fn of(node: impl Into<Capture>, mut places: Vec<usize>, adviser: &Adviser) -> Result<Self> {
        let Capture { host, mut periods } = node.into();
        places.retain(|place| *place < host.mounts.len());
        let mut findings = adviser.inspect_host(&host);
        findings.extend((places.len() > MOST_EXAMINED).then(|| too_many(places.len())));
        findings.extend(host.has_more_mounts.then(left_out));
        findings.extend(host.config.unread.iter().map(|(path, unread)| not_read(path, unread)));
        let mut examined = Vec::new();
        for place in places.iter().take(MOST_EXAMINED) {
            let mount = &host.mounts[*place];
            let periods = periods.remove(place).unwrap_or_else(|| Periods::of(&mount.stats));
            let (found, advice) = adviser.inspect_over(&host, mount, &periods);
            findings.extend(found);
            examined.push(MountInspection {
                limits: limits::of_mount(&host, mount),
                whole: Work::of(&periods.whole),
                latest: periods.latest.as_ref().map(Work::of),
                traffic: lifetime::traffic(&mount.stats),
                advice,
            });
        }
        findings.sort_by_key(|finding| Reverse(finding.severity));
        Ok(Self { settings: limits::of_host(&host), host, findings, places, examined })
    }

    /// Adds the findings about definitions that should be mounted and are not, for the mount points that are meant.
    pub fn with_unmounted(mut self, adviser: &Adviser, is_meant: impl Fn(&str) -> bool) -> Self {
        let missing = self.host.unmounted().into_iter().filter(|found| is_meant(&found.mount_point));
        self.findings
            .extend(missing.take(MOST_EXAMINED).flat_map(|found| adviser.inspect_unmounted(&self.host, found)));
        self.findings.sort_by_key(|finding| Reverse(finding.severity));
        self
    }

    /// Every chosen mount.
    pub fn listed(&self) -> impl ExactSizeIterator<Item = &Mount> {
        self.places.iter().map(|place| &self.host.mounts[*place])
    }

    /// The chosen mounts that were examined.
    pub fn mounts(&self) -> impl ExactSizeIterator<Item = (&Mount, &MountInspection)> {
        self.listed().zip(&self.examined)
    }
}

fn too_many(mounts: usize) -> Finding {
    let message =
        format!("Only the first {MOST_EXAMINED} of {mounts} mounts were examined. Name a mount, or split the capture.");
    Finding::general("too-many-mounts", Severity::Error, message)
}

fn left_out() -> Finding {
    let message = "The node has more NFS mounts than this run holds. The other runs from `check` have them.";
    Finding::general("mounts-left-out", Severity::Info, message.to_owned())
}

fn not_read(path: &str, unread: &Unread) -> Finding {
    // A file that only root may read is no fault of the node.
    let severity = if unread.is_garbled { Severity::Warning } else { Severity::Info };
    Finding::general("file-not-read", severity, format!("What {path} configures is left out: {}.", unread.reason))
}
