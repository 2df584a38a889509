//! Advice as a change to a node's configuration, and the checks that it took. Pure: it never writes anything.
//!
//! A run gives `steps` for one mount. On a node, `reach` finds the definitions that those concern, `edit` works out
//! the new files and their record, and `verify` judges the result. `diff` prints the edits, and `managed` prints the
//! steps for a tool that has each node work out its own.

pub mod activation;
mod comment;
mod configured;
mod diff;
pub mod edit;
mod format;
mod managed;
mod node;
mod own_files;
mod reach;
mod request;
mod servers;
mod several_runs;
pub mod steps;
pub mod verify;

use anyhow::Result;

pub use comment::summary;
pub use edit::FileEdit;
pub use format::{Format, Patch};
pub use node::Node;
pub use request::Request;
pub use several_runs::settle;
pub use steps::Direction;

use crate::host::config::Files;
use reach::Reach;

/// The advice of one run for each mount, in one format, for the node whose configuration is `files`.
pub fn render(
    requests: &[Request],
    files: &dyn Files,
    node: &Node,
    format: Format,
    direction: Direction,
) -> Result<Patch> {
    // A record is reverted whatever its run advises today.
    if direction == Direction::Apply && requests.iter().all(|request| request.steps.changes.is_empty()) {
        return Ok(Patch::default());
    }
    if format != Format::Diff {
        return managed::render(requests, files, direction, format);
    }
    let outcome = match direction {
        Direction::Apply => edit::apply(requests.iter().map(|request| &request.steps), files, node)?,
        Direction::Revert => edit::revert(&requests.iter().map(edit::Undo::of_run).collect::<Vec<_>>(), files)?,
    };
    let edit::Outcome { edits, mut notes, config, .. } = outcome;
    if direction == Direction::Apply && !edits.is_empty() {
        notes.extend(requests.iter().filter_map(|request| verify::other_slots_at_boot(request, &config)));
    }
    let mut text = Vec::new();
    if !edits.is_empty() {
        // Notes can name entries of a map that only root may read, and a diff gets passed on.
        text.extend(comment::heading(requests, direction, &[]).bytes());
        edits.iter().try_for_each(|edit| diff::write(edit, &mut text))?;
    }
    // Where nothing changes, only a mount that is seen to lag behind the files needs any step.
    let is_mounted = |request: &Request| Reach::live_mount(&request.steps.target, files, node.own_host()).is_some();
    let needs_steps = !edits.is_empty() || requests.iter().any(is_mounted);
    let steps =
        if needs_steps { activation::after_patch(requests, files, node, &config, direction) } else { Vec::new() };
    Ok(Patch { text, edits, notes, steps })
}
