//! A host at rest, with all that is derived from it.

use std::cmp::Reverse;

use anyhow::Result;

use super::{Advice, Adviser, Finding};
use crate::analysis::lifetime::{self, OperationTime, Traffic};
use crate::analysis::limits::{self, HostSetting, MountLimit};
use crate::host::{Host, Mount};

#[derive(Debug)]
pub struct Inspection {
    pub host: Host,
    pub settings: Vec<HostSetting>,
    /// Those of the host and of the chosen mounts, most severe first.
    pub findings: Vec<Finding>,
    chosen: Vec<(usize, MountInspection)>,
}

#[derive(Debug)]
pub struct MountInspection {
    pub limits: Vec<MountLimit>,
    pub operations: Vec<OperationTime>,
    pub traffic: Option<Traffic>,
    pub advice: Advice,
}

impl Inspection {
    /// Inspects the mounts at these places in `host.mounts`.
    pub fn of(host: Host, places: &[usize], adviser: &Adviser) -> Result<Self> {
        let mut findings = adviser.inspect_host(&host);
        let mut chosen = Vec::with_capacity(places.len());
        for (place, mount) in places.iter().filter_map(|place| Some((*place, host.mounts.get(*place)?))) {
            let (found, advice) = adviser.inspect(&host, mount)?;
            findings.extend(found);
            let (operations, traffic) = (lifetime::operations(&mount.stats), lifetime::traffic(&mount.stats));
            chosen
                .push((place, MountInspection { limits: limits::of_mount(&host, mount), operations, traffic, advice }));
        }
        findings.sort_by_key(|finding| Reverse(finding.severity));
        Ok(Self { settings: limits::of_host(&host), host, findings, chosen })
    }

    pub fn mounts(&self) -> impl ExactSizeIterator<Item = (&Mount, &MountInspection)> {
        self.chosen.iter().map(|(place, inspection)| (&self.host.mounts[*place], inspection))
    }
}
