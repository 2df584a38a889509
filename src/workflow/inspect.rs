//! `inspect`: find the host's state, choose the mounts, and advise on them.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::advice::{Adviser, Inspection};
use crate::host::mountstats;
use crate::host::{Host, Mount, Source, paths};
use crate::import::capture::{self, Capture};
use crate::import::prometheus;
use crate::{files, text};

const WHAT_IS_READ: &str = "give a copy of /proc/self/mountstats; the output of mount, findmnt, nfsstat -m, mountstats or \
    nfsiostat; an unpacked sosreport; a copied root; or a saved run";

#[derive(Debug, Default)]
pub struct Request {
    /// A mount point, a path under one, or an export.
    pub mount: Option<PathBuf>,
    pub from: Option<PathBuf>,
    pub pid: Option<u32>,
}

/// One for each node: a paste may hold several.
pub fn inspect(request: &Request, adviser: &Adviser) -> Result<Vec<Inspection>> {
    let nodes = nodes(request.from.as_deref(), request.pid)?;
    // A container sees few of the node's mounts.
    let is_meant =
        |place: &str| request.pid.is_none() && request.mount.as_ref().is_none_or(|name| name.starts_with(place));
    let places_on = |host: &Host| match &request.mount {
        Some(name) => match choose(host, name, request.from.is_none() && request.pid.is_none()) {
            Err(_) if host.unmounted().iter().any(|found| is_meant(&found.mount_point)) => Ok(Vec::new()),
            chosen => chosen,
        },
        None => Ok((0..host.mounts.len()).collect()),
    };
    let mut chosen: Vec<_> = nodes.iter().map(|node| places_on(&node.host)).collect();
    if chosen.iter().all(Result::is_err) {
        chosen.pop().transpose()?;
    }
    let inspect = |(node, places): (Capture, Result<Vec<usize>>)| {
        Ok(Inspection::of(node, places.unwrap_or_default(), adviser)?.with_unmounted(adviser, is_meant))
    };
    nodes.into_iter().zip(chosen).map(inspect).collect()
}

/// This node, or those of a copy.
pub(super) fn nodes(from: Option<&Path>, pid: Option<u32>) -> Result<Vec<Capture>> {
    match from {
        Some(path) => saved_nodes(path, pid),
        None => Ok(vec![live_host(pid)?.into()]),
    }
}

fn live_host(pid: Option<u32>) -> Result<Host> {
    let source = Source { pid, ..Source::this_node() };
    let snapshot = source.capture();
    // A kernel without mountstats still lists its mounts, but that is no answer for a process that is out of reach.
    let has_table = |path| snapshot.files.contains_key(path);
    if !has_table(paths::MOUNTSTATS) && (pid.is_some() || !has_table(paths::MOUNTINFO)) {
        source.mountstats().map_err(|error| unreadable(&source, &error))?;
    }
    Ok(Host::parse(&snapshot))
}

fn unreadable(source: &Source, error: &io::Error) -> anyhow::Error {
    let why = match (source.pid, error.kind()) {
        (Some(_), ErrorKind::PermissionDenied) => "the process is another user's; run as that user or as root".into(),
        (Some(_), _) => "no such process is running; check the number given to --pid".into(),
        (None, _) => format!("{error}; mount /proc, or give a capture with --from"),
    };
    anyhow!("cannot read {}: {why}", source.locate(paths::MOUNTSTATS).display())
}

fn saved_nodes(path: &Path, pid: Option<u32>) -> Result<Vec<Capture>> {
    let name = || path.display().to_string();
    if path != Path::new("-") && path.is_dir() {
        return Ok(vec![of_folder(path, pid).with_context(name)?.into()]);
    }
    ensure!(pid.is_none(), "{}: a file holds the mounts of one process only; leave out --pid", name());
    of_text(&files::read_text(path)?).with_context(name)
}

fn of_folder(path: &Path, pid: Option<u32>) -> Result<Host> {
    let table = pid.map_or("self".into(), |pid| pid.to_string());
    let source = Source::of_copy(path, pid);
    let snapshot =
        source.with_context(|| format!("the folder has no proc/{table}/mountstats; {WHAT_IS_READ}"))?.capture();
    let entries = snapshot.files.get(paths::MOUNTSTATS).map_or("", String::as_str);
    capture::check_size(entries, 0)?;
    let host = Host::parse(&snapshot);
    capture::check_size("", host.mounts.len())?;
    let is_noise = host.mounts.is_empty() && !entries.trim().is_empty() && !mountstats::is_capture(entries);
    ensure!(!is_noise, "its mountstats has no line like `device ... mounted on ... with fstype ...`; copy it again");
    Ok(host)
}

fn of_text(text: &str) -> Result<Vec<Capture>> {
    if text.trim_start().starts_with('{') && text.contains("\"schema\"") {
        return Ok(vec![Host::parse(&super::saving::parse(text)?.host).into()]);
    }
    // The marks of xz and gzip, as they decode.
    if text.starts_with("\u{fffd}7zXZ") || text.starts_with("\u{1f}\u{fffd}") {
        bail!("this is a compressed file; unpack it, and name what comes out");
    }
    let nodes = capture::nodes(text)?;
    let are_metrics = nodes.is_empty() && prometheus::answer_in(text).is_some();
    ensure!(!are_metrics, "this is an answer of Prometheus; give it to `nfstune watch --from`");
    ensure!(!nodes.is_empty(), "it shows no live mount; {WHAT_IS_READ}");
    Ok(nodes)
}

/// The places of the mounts that `name` stands for. It goes by the name alone, since a look-up could hang.
fn choose(host: &Host, name: &Path, from_working_folder: bool) -> Result<Vec<usize>> {
    let places = |is_meant: &dyn Fn(&Mount) -> bool| -> Vec<usize> {
        host.mounts.iter().enumerate().filter(|(_, mount)| is_meant(mount)).map(|(place, _)| place).collect()
    };
    let exports = places(&|mount| Path::new(&mount.stats.export) == name);
    if !exports.is_empty() {
        return Ok(exports);
    }
    let start = std::env::current_dir().ok().filter(|_| from_working_folder).unwrap_or_else(|| "/".into());
    let path = without_dots(&start.join(name));
    let holder = host.mount_holding(&path).ok_or_else(|| not_a_mount(host, &path))?;
    Ok(places(&|mount| std::ptr::eq(mount, holder)))
}

fn without_dots(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        if part == Component::ParentDir {
            _ = plain.pop()
        } else {
            plain.push(part)
        }
        plain
    })
}

fn not_a_mount(host: &Host, path: &Path) -> anyhow::Error {
    let typed = path.to_string_lossy();
    let next = match text::closest(&typed, host.mounts.iter().map(|mount| mount.stats.mount_point.as_str())) {
        Some(similar) => format!("did you mean {}? Leave it out to list them all", text::printable(similar)),
        None if host.mounts.is_empty() => "there is none at all; mount the export first".into(),
        None => "leave it out to list them".into(),
    };
    anyhow!("{} is not on an NFS mount (links are not followed); {next}", text::printable(&typed))
}
