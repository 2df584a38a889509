//! `patch` and `verify`: a saved run's advice, set against a node.

use std::path::Path;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::advice::Adviser;
use crate::files;
use crate::host::config::{Config, Disk};
use crate::host::{Host, Source, holders, paths};
use crate::patch::steps::{self, Node, Step};
use crate::patch::verify::Verification;
use crate::patch::{self, Direction, Format, Patch, Request};
use crate::run::store;

/// `given` holds any `SETTING=VALUE` that stands in for the run's own advice.
pub fn request(run: &Path, adviser: Adviser, given: &[String]) -> Result<Request> {
    let assessment = adviser.assess_given(store::open(run)?, given)?;
    ensure!(
        !assessment.run.redacted,
        "{}: the run is redacted, so its mounts have lost their names; use the run that it was made from",
        run.display()
    );
    Ok(Request::of(assessment, &run.to_string_lossy()))
}

/// The patch, and the steps that make it live.
pub fn patch(request: &Request, root: &Path, format: Format, direction: Direction) -> Result<(Patch, Vec<Step>)> {
    let disk = open_root(root)?;
    let mut patch = patch::render(request, &disk, format, direction)?;
    if request.changes.is_empty() {
        return Ok((patch, Vec::new()));
    }
    let here = node(request, root);
    let is_mounted = request.mount_on(&here.host).is_some();
    let node = if is_mounted || request.private_mount {
        here
    } else {
        Node { host: Host::parse(&request.seen), holders: None }
    };
    let config = if format == Format::Diff { Config::load(&disk) } else { Config::load(patch::guide(request, &disk)) };
    let steps = steps::make_live(request, &request.changes.iter().collect::<Vec<_>>(), &node, &config, direction);
    patch.notes.extend(patch::verify::other_slots_at_boot(request, &config).filter(|_| direction == Direction::Apply));
    patch.notes.extend(unread(&disk, root));
    Ok((patch, steps))
}

pub fn verify(request: &Request, root: &Path) -> Result<Verification> {
    let disk = open_root(root)?;
    let mut verification = patch::verify::verify(request, &node(request, root), &Config::load(&disk), Timestamp::now());
    verification.notes.extend(unread(&disk, root));
    Ok(verification)
}

fn open_root(root: &Path) -> Result<Disk> {
    let found = root.metadata().map_err(|error| files::explain(root, "read", &error))?;
    ensure!(found.is_dir(), "{}: not a folder; --root names the folder that holds etc", root.display());
    Ok(Disk::new(root))
}

/// The live state under `root` if it has a /proc of its own, and else this node's.
fn node(request: &Request, root: &Path) -> Node {
    let has_proc = root.join(paths::MOUNTSTATS.trim_start_matches('/')).exists();
    let root = if has_proc { root } else { Path::new("/") };
    let host = Host::parse(&Source { root: root.to_owned(), pid: None }.capture());
    let mounts = steps::to_unmount(request, &request.changes.iter().collect::<Vec<_>>(), &host);
    let is_running = root.join("proc/self/fd").is_dir() && !mounts.is_empty();
    let holders = is_running.then(|| holders::find(&root.join("proc"), &mounts, request.changes_connections()));
    Node { host, holders }
}

fn unread(disk: &Disk, root: &Path) -> Vec<String> {
    let note = |(path, error): (String, std::io::Error)| {
        format!("{} was not read, and may bear on this: {error}.", root.join(path.trim_start_matches('/')).display())
    };
    disk.take_failures().into_iter().map(note).collect()
}
