//! The verdict of a run that made no load, as `check` saves for a mount that it did not sweep.

use super::{Cause, Diagnosis, sweep};
use crate::run::{Outcome, Run};

pub fn diagnose(run: &Run, is_mounted: bool) -> Diagnosis {
    let (why, evidence, next) = match (run.outcome, &run.failure) {
        (Outcome::Complete, _) if is_mounted => (
            "this run made no load",
            "it holds only how the mount is set up",
            "Sweep the mount, to find what limits it.",
        ),
        (Outcome::Complete, _) if run.target.fs_type.is_empty() => {
            ("it was not mounted", "the node had no NFS mount at this path", "Mount it, and check the node again.")
        }
        (Outcome::Stalled | Outcome::Failed, Some(failure)) => {
            ("the mount could not be read", failure.as_str(), "Fix that, and run the command again.")
        }
        _ => return sweep::nothing_measured(),
    };
    Diagnosis::inconclusive(Cause::TooFewSteps, why, evidence, next)
}
