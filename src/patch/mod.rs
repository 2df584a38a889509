//! Advice as a change to a node's configuration, and the checks that it took. Pure: it never applies anything.

mod comment;
mod diff;
mod edit;
mod managed;
mod mounts;
mod own_files;
mod request;
pub mod steps;
pub mod verify;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

pub use comment::summary;
pub use edit::FileEdit;
pub use managed::guide;
pub use request::Request;

use crate::host::config::{Config, Files};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// A unified diff, for `patch -p1 -d ROOT` or `git apply`
    #[default]
    Diff,
    /// A whole playbook
    Ansible,
    /// A manifest
    Puppet,
    /// A StorageClass and a PersistentVolume
    #[value(alias = "k8s")]
    Kubernetes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Apply,
    Revert,
}

#[derive(Clone, Debug, Default)]
pub struct Patch {
    /// Empty where there is nothing to change. A diff quotes its files, so it need not be UTF-8.
    pub text: Vec<u8>,
    /// What a diff does to each file.
    pub edits: Vec<FileEdit>,
    /// What else the patch changes and why, and what it could not do.
    pub notes: Vec<String>,
}

/// The advice in one format, for the node whose configuration is `files`.
pub fn render(request: &Request, files: &dyn Files, format: Format, direction: Direction) -> Result<Patch> {
    if request.changes.is_empty() {
        return Ok(Patch::default());
    }
    if format != Format::Diff {
        return managed::render(request, files, format, direction);
    }
    let config = Config::load(files);
    let (edits, mut notes) = edit::edits(request, files, &config, direction)?;
    if direction == Direction::Apply {
        let patched = Config::load(&edit::Overlay::new(files, &edits));
        notes.extend(verify::obstacles(request, &patched));
    }
    let mut text = Vec::new();
    if !edits.is_empty() {
        text.extend(comment::heading(request, direction, &notes).bytes());
        edits.iter().try_for_each(|edit| diff::write(edit, &mut text))?;
    }
    Ok(Patch { text, edits, notes })
}
