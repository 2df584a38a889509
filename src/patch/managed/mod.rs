//! The advice as a desired state, for the tools that manage a fleet.

mod ansible;
mod kubernetes;
mod puppet;
mod resources;
mod yaml;

use anyhow::Result;

use super::edit::{self, Overlay};
use super::mounts::Mounts;
use super::request::Request;
use super::{Direction, Format, Patch, comment};
use crate::host::config::{Config, Files};
use resources::State;

/// The files to work from. A control machine seldom has the mount, and then those that the run saw are better.
pub fn guide<'a>(request: &'a Request, root: &'a dyn Files) -> &'a dyn Files {
    let defines = |files: &dyn Files| !Mounts::find(request, &Config::load(files)).measured.is_empty();
    if !defines(root) && defines(&request.seen) { &request.seen } else { root }
}

pub fn render(request: &Request, root: &dyn Files, format: Format, direction: Direction) -> Result<Patch> {
    let files = guide(request, root);
    let undo = match direction {
        Direction::Apply => Vec::new(),
        Direction::Revert => edit::edits(request, files, &Config::load(files), direction)?.0,
    };
    let state = State::desired(request, &Overlay::new(files, &undo), direction);
    let body = match format {
        Format::Puppet => puppet::manifest(&state),
        Format::Kubernetes => kubernetes::objects(request, &state),
        Format::Ansible | Format::Diff => ansible::playbook(request, &state),
    };
    let notes = if format == Format::Kubernetes { Vec::new() } else { state.notes };
    let text = comment::heading(request, direction, &notes) + "#\n" + &body;
    Ok(Patch { text: text.into_bytes(), edits: Vec::new(), notes })
}
