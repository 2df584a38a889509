//! The result of `check`.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::advice::Finding;
use crate::plan::preview::Preview;
use crate::text::{count, printable};

const MOST_MOUNTS_IN_A_REASON: usize = 3;

/// The worst comes last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Passed,
    Inconclusive,
    Failed,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Check {
    /// `answers`, `settings`, `throughput`, `baseline`, `mounts`, or the id of the finding that fails the node.
    pub id: String,
    /// `null` for the whole node.
    pub mount_point: Option<String>,
    pub status: Status,
    /// What was found, and then the fix.
    pub message: String,
    /// Whether it could not be made, and passed because nothing depends on it.
    #[serde(rename = "skipped")]
    pub was_left_out: bool,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct CheckedMount {
    pub mount_point: String,
    /// `null` where it is not mounted.
    pub export: Option<String>,
    /// The worst of its checks.
    pub status: Status,
    /// The mean read rate; `null` where it was not measured.
    pub bytes_per_second: Option<f64>,
    /// The same on the good node.
    pub baseline_bytes_per_second: Option<f64>,
    /// The least rate that passes.
    pub least_bytes_per_second: Option<f64>,
    /// Where `-o` saved its run.
    pub run: Option<String>,
}

/// The result of `check`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Acceptance {
    pub status: Status,
    /// Why, in one line.
    pub reason: String,
    pub host: Option<String>,
    /// The worst first.
    pub checks: Vec<Check>,
    pub mounts: Vec<CheckedMount>,
    /// The findings that fail no check.
    pub findings: Vec<Finding>,
}

/// What `check --dry-run` would read.
#[derive(Default, Serialize, JsonSchema)]
pub struct Plans {
    pub plans: Vec<Preview>,
    /// Why other mounts would not be read.
    pub notes: Vec<String>,
}

impl Check {
    /// The message is made to name its mount.
    pub fn new(id: &str, mount_point: Option<&str>, status: Status, message: impl Into<String>) -> Self {
        let mut message = message.into();
        if let Some(place) = mount_point.filter(|place| !message.starts_with(place)) {
            message = format!("{place}: {message}");
        }
        Self { id: id.into(), mount_point: mount_point.map(Into::into), status, message, was_left_out: false }
    }

    /// What was found, without the fix.
    pub fn first_sentence(&self) -> &str {
        let name = self.mount_point.as_ref().map_or(0, String::len);
        let end = self.message[name..].find(". ").map_or(self.message.len(), |stop| name + stop);
        self.message[..end].trim_end().trim_end_matches('.')
    }
}

impl Acceptance {
    /// `had_load` tells whether the mounts were to be measured.
    pub fn of(
        host: Option<String>,
        mut mounts: Vec<CheckedMount>,
        mut checks: Vec<Check>,
        findings: Vec<Finding>,
        had_load: bool,
    ) -> Self {
        if mounts.is_empty() {
            let message = "No NFS mount is live, and none is due at boot. Name the mounts that this node must have.";
            checks.push(Check::new("mounts", None, Status::Inconclusive, message));
        }
        checks.sort_by_key(|check| std::cmp::Reverse(check.status));
        for check in checks.iter().filter(|check| check.status != Status::Passed) {
            let own = mounts.iter_mut().filter(|mount| Some(&mount.mount_point) == check.mount_point.as_ref());
            own.for_each(|mount| mount.status = mount.status.max(check.status));
        }
        let status = checks.first().map_or(Status::Passed, |worst| worst.status);
        let reason =
            if status == Status::Passed { all_is_well(&mounts, &checks, had_load) } else { faults(&checks, status) };
        Self { status, reason: printable(&reason).into_owned(), host, checks, mounts, findings }
    }
}

fn all_is_well(mounts: &[CheckedMount], checks: &[Check], had_load: bool) -> String {
    let measured = mounts.iter().filter(|mount| mount.bytes_per_second.is_some()).count();
    let unasked = checks.iter().filter(|check| check.was_left_out).count();
    let load = match mounts.len() - measured {
        _ if !had_load && unasked > 0 => format!(", without load; this user cannot reach {unasked}"),
        _ if !had_load => ", without load".into(),
        0 => String::new(),
        left => format!("; the rate of {left} was not measured"),
    };
    format!("No fault was found in {}{load}.", count(mounts.len(), "NFS mount"))
}

/// The first fault of each mount.
fn faults(checks: &[Check], status: Status) -> String {
    let mut seen = HashSet::new();
    let firsts: Vec<_> =
        checks.iter().filter(|check| check.status == status && seen.insert(&check.mount_point)).collect();
    let mut parts: Vec<_> =
        firsts.iter().take(MOST_MOUNTS_IN_A_REASON).map(|check| check.first_sentence().to_owned()).collect();
    let more = firsts.len() - parts.len();
    parts.extend((more > 0).then(|| format!("and {}", count(more, "more mount"))));
    parts.join("; ") + "."
}
