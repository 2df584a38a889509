//! What a run asks to have changed, with as much of the run as the words of a patch need.

use super::steps::{MountSteps, Target};
use crate::advice::{Assessment, ChangeKind};
use crate::diagnosis::Limit;
use crate::run::{HostSnapshot, Outcome};
use crate::text::shell_word;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// It has no change where the run was inconclusive.
    pub steps: MountSteps,
    /// The run's file, as the user named it.
    pub run_name: String,
    /// The flags that shaped the advice, each after a space.
    pub flags: String,
    pub hostname: Option<String>,
    /// The diagnosis in one sentence.
    pub verdict: String,
    pub inconclusive: bool,
    /// What to know where there is no change.
    pub explanations: Vec<String>,
    /// Whether its server was seen to have no room for more requests from this node.
    pub is_server_full: bool,
    /// Why each change that another run stands against was dropped.
    pub overruled: Vec<String>,
    /// The RPC slots of each of the mount's connections, where the kernel showed them.
    pub slots: Option<u32>,
    /// Its options on the measured node, with the changes made.
    pub mount_options: Option<String>,
    /// The measured node.
    pub seen: HostSnapshot,
}

impl Request {
    pub fn of(assessment: Assessment, run_name: &str) -> Self {
        let Assessment { run, analysis, advice, .. } = assessment;
        let has_no_verdict = analysis.diagnosis.limit == Limit::Inconclusive;
        // `check` saves such a run for a mount that it did not measure.
        let had_no_load = run.outcome == Outcome::Complete && run.is_without_load();
        let inconclusive = has_no_verdict && !had_no_load;
        let is_capped =
            advice.changes.iter().any(|change| change.kind == ChangeKind::Cap && change.setting.is_shared());
        let limit = analysis.diagnosis.limit;
        let is_server_full = limit == Limit::ServerThrottle || (limit == Limit::ServerCapacity && is_capped);
        let mut mount = analysis.mount.unwrap_or_default();
        if mount.stats.mount_point.is_empty() {
            mount.stats.mount_point.clone_from(&run.target.mount_point);
        }
        let sharers = analysis.host.members(&mount.connection_group).map(|sharer| sharer.stats.export.as_str());
        Self {
            steps: MountSteps {
                run: run.started_at,
                target: Target::of(&mount.stats, run.target.private_mount, sharers),
                given: Vec::new(),
                changes: if has_no_verdict { Vec::new() } else { advice.changes },
            },
            run_name: run_name.to_owned(),
            flags: advice.flags,
            verdict: if had_no_load { "It was made without load.".into() } else { analysis.diagnosis.summary },
            inconclusive,
            is_server_full,
            overruled: Vec::new(),
            explanations: match has_no_verdict {
                true => analysis.diagnosis.next_step.into_iter().filter(|_| inconclusive).collect(),
                false => advice.notes,
            },
            mount_options: advice.mount_options,
            hostname: analysis.host.hostname,
            slots: mount.slots_per_connection(),
            seen: run.host,
        }
    }

    /// What `patch` and `verify` need to come to the same changes.
    pub fn arguments(&self) -> String {
        shell_word(&self.run_name) + &self.all_flags()
    }

    pub fn all_flags(&self) -> String {
        self.steps.given.iter().fold(self.flags.clone(), |flags, given| format!("{flags} --set {given}"))
    }

    /// Why there is nothing to patch or to verify, or less than the run alone advises.
    pub fn why_no_change(&self) -> Vec<String> {
        if !self.steps.changes.is_empty() || !self.overruled.is_empty() {
            return self.overruled.clone();
        }
        let summary = if self.inconclusive { "is inconclusive, so it gives no advice" } else { "advises no change" };
        let first = format!("The run of {} {summary}. {}", self.steps.target.name(), self.verdict);
        [vec![first], self.explanations.clone()].concat()
    }
}
