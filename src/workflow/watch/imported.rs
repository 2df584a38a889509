//! `watch --from`: a run from the files of samples that another tool took.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::baseline::read_baseline;
use crate::files::Pieces;
use crate::host::Source;
use crate::import::samples::{self, MAX_TEXT_BYTES, Samples, Wanted};
use crate::run::{HostSnapshot, JobCommand, Run};
use crate::text::some_of;

pub fn import(files: &[PathBuf], wanted: Wanted, baseline: Option<&Path>, note: impl Fn(&str)) -> Result<Run> {
    let baseline = baseline.map(|path| read_baseline(path, &JobCommand::default())).transpose()?;
    let ordered = in_order_of_time(files);
    if ordered.len() == 2 && ordered[0] != files[0] {
        note(&format!("{} is the earlier of the two, and is read first", ordered[0].display()));
    }
    let mut samples = Samples::new(wanted);
    for path in ordered {
        let read = match snapshot_of(path) {
            Some(found) => found.and_then(|(snapshot, date)| samples.read_snapshot(snapshot, &date)),
            None => {
                let mut pieces = Pieces::of(path, MAX_TEXT_BYTES)?;
                let mut first = pieces.read()?;
                samples.read(|| first.take().map_or_else(|| pieces.read(), |first| Ok(Some(first))))
            }
        };
        read.with_context(|| path.display().to_string())?;
    }
    let names = || some_of(&files.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(), 3);
    let mut run = samples.finish().with_context(names)?;
    run.command_line = crate::run::command_line();
    run.watch.iter_mut().for_each(|watch| watch.baseline.clone_from(&baseline));
    Ok(run)
}

/// A sosreport's files, and its date. `None` for anything but a folder.
fn snapshot_of(path: &Path) -> Option<Result<(HostSnapshot, String)>> {
    let capture = || {
        let source =
            Source::of_copy(path, None).context("the folder is no sosreport or copied root; name the files in it")?;
        Ok((source.capture(), source.date_of_copy().unwrap_or_default()))
    };
    (path != Path::new("-") && path.is_dir()).then(capture)
}

/// A shell sorts names, and so puts `after` first and `10` before `2`. A pipe can be read only once, so it keeps the order.
fn in_order_of_time(files: &[PathBuf]) -> Vec<&Path> {
    let start = |path: &PathBuf| {
        let text = match snapshot_of(path) {
            Some(found) => {
                let (snapshot, date) = found.ok()?;
                format!("{date}\n{}", snapshot.files.get(crate::host::paths::MOUNTSTATS)?)
            }
            None if path != Path::new("-") && path.is_file() => {
                Pieces::of(path, MAX_TEXT_BYTES).ok()?.read().ok()??
            }
            None => return None,
        };
        Some(samples::start_of(&text))
    };
    let starts: Option<Vec<_>> = if files.len() > 1 { files.iter().map(start).collect() } else { None };
    let mut ordered: Vec<_> = files.iter().map(PathBuf::as_path).enumerate().collect();
    match starts {
        Some(starts) if starts.iter().all(|(date, _)| date.is_some()) => {
            ordered.sort_by_key(|(index, _)| starts[*index])
        }
        Some(starts) if !is_meant_order(files) => ordered.sort_by_key(|(index, _)| starts[*index].1),
        _ => {}
    }
    ordered.into_iter().map(|(_, path)| path).collect()
}

/// Whether the names of two files show that the user meant this order. A younger mount in the second then follows a reboot,
/// and the difference between the two would mean nothing.
fn is_meant_order(files: &[PathBuf]) -> bool {
    let [first, second] = files else { return false };
    let numbers = |path: &PathBuf| -> Vec<u128> {
        path.to_string_lossy().split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
    };
    numbers(first).cmp(&numbers(second)).then(second.cmp(first)).is_lt()
}
