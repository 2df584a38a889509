//! What `patch --json` prints.

use schemars::JsonSchema;
use serde::Serialize;

use crate::advice::Change;
use crate::patch::steps::Step;
use crate::patch::{Direction, FileEdit, Format, Patch, Request};

/// The result of `patch`.
#[derive(Serialize, JsonSchema)]
pub struct PatchOutcome<'a> {
    pub format: Format,
    pub revert: bool,
    inconclusive: bool,
    pub changes: &'a [Change],
    /// What is printed without `--json`: empty where there is nothing to change, and `null` where it is not UTF-8.
    pub text: Option<&'a str>,
    /// The files that a diff touches.
    pub files: Vec<TouchedFile<'a>>,
    /// What else the patch changes, what it could not do, or why there is none.
    pub notes: Vec<String>,
    /// What makes the change live, once it is applied.
    pub steps: Vec<Step>,
}

#[derive(Serialize, JsonSchema)]
pub struct TouchedFile<'a> {
    path: &'a str,
    action: FileAction,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum FileAction {
    Add,
    Edit,
    Remove,
}

impl<'a> PatchOutcome<'a> {
    pub fn of(request: &'a Request, patch: &'a Patch, steps: Vec<Step>, format: Format, direction: Direction) -> Self {
        let touched = |edit: &'a FileEdit| {
            let action = match (&edit.before, &edit.after) {
                (None, _) => FileAction::Add,
                (_, None) => FileAction::Remove,
                _ => FileAction::Edit,
            };
            TouchedFile { path: &edit.path, action }
        };
        Self {
            format,
            revert: direction == Direction::Revert,
            inconclusive: request.inconclusive,
            changes: &request.changes,
            text: std::str::from_utf8(&patch.text).ok(),
            files: patch.edits.iter().map(touched).collect(),
            notes: if request.changes.is_empty() { request.why_no_change() } else { patch.notes.clone() },
            steps,
        }
    }
}
