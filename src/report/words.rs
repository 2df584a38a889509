//! What the terminal and the page both say of a run.

use crate::advice::{Advice, Finding};
use crate::diagnosis::{TrialStatus, TrialsAnalysis};
use crate::run::{Outcome, Pause};

/// Whether a finding tells of what a mean hides, and so belongs near the top.
pub fn is_about_time(finding: &Finding) -> bool {
    ["mount-stalled", "server-pauses", "server-unsteady"].contains(&finding.id.as_str())
}

/// Why a run did not reach its end, without a full stop.
pub fn early_ending(outcome: Outcome) -> Option<&'static str> {
    match outcome {
        Outcome::Complete => None,
        Outcome::Interrupted => Some("The run was interrupted"),
        Outcome::Terminated => Some("The run was ended by a signal"),
        Outcome::Stalled => Some("The server stopped answering during the run"),
        Outcome::Failed => Some("The run ended in an error"),
    }
}

/// Why there are no trials, or fewer than were planned.
pub fn missing_trials(trials: &TrialsAnalysis) -> Option<String> {
    let what = match trials.status {
        TrialStatus::Complete if trials.results.is_empty() => "No trials were run",
        TrialStatus::Complete => return None,
        TrialStatus::Incomplete => "The trials are incomplete",
        TrialStatus::Unavailable => "Trials are unavailable",
    };
    let reason = trials.reason.as_ref().map(|reason| format!(": {}", reason.trim_end_matches('.')));
    Some(format!("{what}{}.", reason.unwrap_or_default()))
}

/// A recipe is for the mount as it was measured, which matters beside a change that would give more.
pub fn recipe(advice: &Advice) -> Option<String> {
    let before = if advice.changes.is_empty() { "" } else { " That is before the change." };
    advice.recipe.map(|recipe| format!("{recipe}{before}"))
}

/// The longest ones, in time order, for a search of the server's logs.
pub fn longest_pauses(pauses: &[Pause], most: usize) -> Vec<&Pause> {
    let mut longest: Vec<&Pause> = pauses.iter().collect();
    longest.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    longest.truncate(most);
    longest.sort_by_key(|pause| pause.start);
    longest
}
