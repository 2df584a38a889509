//! Making a write sweep's files, where there is room for them.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{AccessFlags, access};

use super::data::check_file_system;
use super::new_files::{check_space, create_first_free};
use super::place::Place;
use super::{leftovers, space_guard, sudo_user, unfinished};
use crate::files::explain;
use crate::measure::engine::scratch::{FILES, Scratch, write_failure};
use crate::measure::engine::{Noise, save};
use crate::measure::protocol::Opening;
use crate::measure::shared_counters::Counters;
use crate::run::{ScratchSpace, Target};
use crate::units::{self, MIB};

const LEAST_BYTES: u64 = MIB / 2;

pub fn open(opening: &Opening, counters: &'static Counters) -> Result<(Target, Scratch)> {
    let (path, name) = (Path::new(&opening.path), Path::new(&opening.name));
    sudo_user::become_if_root_is_refused(path)?;
    let place = Place::find(path).map_err(|error| match error.kind() {
        // Only a server keeps root out of a folder.
        ErrorKind::PermissionDenied => write_failure(name, true, &error),
        _ => explain(name, "write to", &error),
    })?;
    ensure!(place.is_folder(), "{} is not a folder; --write makes files of its own, so name a folder", opening.name);
    check_file_system(&place, opening)?;
    let free_bytes = place.free_bytes().map_err(|error| explain(name, "write to", &error))?;
    let bytes = room(opening, free_bytes)?;
    // The run's own mount has looked for them before any trial.
    let is_a_trial = opening.files.is_some();
    let leftovers =
        if is_a_trial { Vec::new() } else { leftovers::find(&place, opening.scratch.other_nodes > 0, counters) };
    let space = ScratchSpace { path: place.path.to_string_lossy().into(), bytes, leftovers };
    let target = Target { scratch: Some(space), ..place.target(&opening.name, Vec::new()) };

    let mut scratch = Scratch {
        folder: name.into(),
        bytes,
        largest_block_bytes: opening.workloads.iter().map(|workload| workload.block_bytes).max().unwrap_or(0),
        is_nfs: place.is_nfs(),
        files: Vec::new(),
        noise: Noise::new(leftovers::label()).context("no memory for the write buffers; raise `ulimit -v`")?,
    };
    if opening.is_dry_run {
        access(&place.path, AccessFlags::W_OK).map_err(|errno| scratch.failure(&errno.into()))?;
        return Ok((target, scratch));
    }
    make_files(&mut scratch, &place.path, counters)?;
    for workload in opening.workloads.iter().filter(|workload| workload.is_save()) {
        save::prepare(&scratch, workload.block_bytes);
    }
    if let Some(free_bytes) = free_bytes {
        space_guard::start(place, opening.name.clone(), free_bytes, bytes, counters)?;
    }
    Ok((target, scratch))
}

/// What the files on this mount may hold.
fn room(opening: &Opening, free_bytes: Option<u64>) -> Result<u64> {
    let bytes = opening.scratch.bytes_for_a_mount(free_bytes);
    check_space(Path::new(&opening.name), bytes * opening.scratch.mounts(), free_bytes, "--scratch-size")?;
    ensure!(
        bytes >= LEAST_BYTES,
        "{} has only {} of free space, and a sweep takes a tenth at most; free some, or give --scratch-size",
        opening.name,
        units::size(free_bytes.unwrap_or(0))
    );
    Ok(bytes)
}

fn make_files(scratch: &mut Scratch, folder: &Path, counters: &Counters) -> Result<()> {
    counters.has_files_to_remove.store(true, Relaxed);
    while scratch.files.len() < FILES {
        ensure!(!counters.cancelled.load(Relaxed), "interrupted");
        counters.has_named_scratch.store(true, Relaxed);
        let file = create_nameless(folder, |error| scratch.failure(&error));
        counters.has_named_scratch.store(false, Relaxed);
        scratch.files.push(file?);
        counters.beat();
    }
    let label = leftovers::label();
    let write_label = |file: &File| file.write_all_at(&label, 0).and_then(|()| file.sync_all());
    scratch.files.iter().inspect(|_| counters.beat()).try_for_each(write_label).map_err(|error| scratch.failure(&error))
}

fn create_nameless(folder: &Path, failure: impl Fn(io::Error) -> anyhow::Error) -> Result<File> {
    let (path, file) = create_first_free(folder, unfinished::name).map_err(&failure)?;
    let Err(error) = fs::remove_file(&path) else { return Ok(file) };
    // NFS removes an open file by renaming it, which a server may refuse where it allows the removal of a closed one.
    drop(file);
    if fs::remove_file(&path).is_err() {
        let name = path.file_name().unwrap_or_default().display();
        bail!("files in this folder cannot be removed, so the empty file {name} stays; name another folder");
    }
    Err(failure(error))
}
