//! The folders of `--baseline` and `-o`. Either may lie on the very mount that hangs.

use std::collections::HashSet;
use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::choice::Chosen;
use super::request::{Load, Request};
use crate::check::{Baseline, Check, Status};
use crate::files;
use crate::run::{Run, store};
use crate::workflow::outputs::Content;
use crate::workflow::{fleet, saving};

/// With the host's name and a digest, well inside the 255 bytes of a file's name.
const MOST_NAME_CHARACTERS: usize = 120;

/// Also gives a check for each part that cannot be read, since the node cannot pass without it.
pub fn baseline(request: &Request, patience: Duration) -> Result<(Baseline, Vec<Check>)> {
    let Some(folder) = &request.baseline else { return Ok(Default::default()) };
    let unknown = |error: anyhow::Error| {
        Check::new("baseline", None, Status::Inconclusive, format!("The baseline cannot be read whole: {error:#}."))
    };
    let listed = saving::within(patience, folder, |folder| Ok(fleet::run_files(&[folder.to_owned()])));
    let files = match listed {
        Ok(files) => files.context("--baseline")?,
        Err(silence) => return Ok((Baseline::default(), vec![unknown(silence)])),
    };
    let (mut baseline, mut problems) = (Baseline::default(), Vec::new());
    // Only what the kernel shows of each mount is kept, so nothing has to be withheld.
    for file in files {
        match saving::within(patience, &file, |file| Ok(store::open(file))) {
            Ok(Ok(run)) if run.redacted => {
                bail!(
                    "{}: the run is redacted, so its mount has no name; use the run that it was made from",
                    file.display()
                )
            }
            Ok(Ok(run)) if request.load == Load::None => baseline.add(Run { series: Vec::new(), ..run }),
            Ok(Ok(run)) => baseline.add(run),
            Ok(Err(problem)) => problems.push(problem),
            Err(silence) => return Ok((baseline, vec![unknown(silence)])),
        }
    }
    if baseline.is_empty() {
        let first = problems.into_iter().next().map_or(Ok(()), Err);
        first.context("--baseline")?;
        bail!(
            "--baseline: {} has no run of an NFS mount; make it on a good node with `nfstune check -o DIR`",
            folder.display()
        );
    }
    Ok((baseline, problems.into_iter().map(unknown).collect()))
}

/// Makes the folder, and gives a file for each mount once it is known that writing there loses nothing.
pub fn run_files(folder: &Path, request: &Request, chosen: &[Chosen]) -> Result<Vec<PathBuf>> {
    let (folder, baseline) = (saving::on_this_host(folder)?, request.baseline.clone());
    saving::within(saving::PATIENCE, &folder, move |folder| make(folder, baseline.as_deref()))?;
    let file = |chosen: &Chosen| {
        let inputs = request.baseline.iter().cloned().collect();
        saving::destination(&folder.join(file_name(&chosen.mount_point)), Content::Run, inputs)
    };
    chosen.iter().map(file).collect()
}

/// Removes what an earlier check of this host saved, without load, of a mount that it no longer has. Such a run would
/// tell `fleet` and `--baseline` that the mount is still there. `current` are the files of this check.
pub fn remove_stale_runs(folder: &Path, current: &[PathBuf]) -> Result<()> {
    let current: HashSet<PathBuf> = current.iter().cloned().collect();
    let host = saving::on_this_host(Path::new("%h"))?.to_string_lossy().into_owned();
    saving::within(saving::PATIENCE, &saving::on_this_host(folder)?, move |folder| {
        let entries = std::fs::read_dir(folder).map_err(|error| files::explain(folder, "read", &error))?.flatten();
        let of_this_host = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&format!("{host}_")));
        for file in of_this_host.map(|entry| entry.path()).filter(|file| !current.contains(file) && file.is_file()) {
            let is_stale = |run: Run| {
                run.is_without_load() && file.ends_with(file_name(&run.target.mount_point).replacen("%h", &host, 1))
            };
            if store::open(&file).is_ok_and(is_stale) {
                std::fs::remove_file(&file).map_err(|error| files::explain(&file, "remove", &error))?;
            }
        }
        Ok(())
    })
}

fn make(folder: &Path, baseline: Option<&Path>) -> Result<()> {
    let name = folder.display();
    ensure!(!folder.exists() || folder.is_dir(), "{name}: it is a file, and -o takes a folder; name another");
    let whole = std::path::absolute(folder)?;
    let existing = whole.ancestors().find_map(|above| above.canonicalize().ok());
    let good = baseline.and_then(|baseline| baseline.canonicalize().ok());
    ensure!(
        !existing.zip(good).is_some_and(|(existing, good)| existing.starts_with(good)),
        "{name}: -o would add this node's runs to the baseline; name a folder outside it"
    );
    std::fs::create_dir_all(folder).map_err(|error| files::explain(folder, "write", &error))
}

/// `%h_mnt_data.json` for /mnt/data. A name that another mount point could have too gets a digest.
fn file_name(mount_point: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
    let name: String =
        mount_point.chars().take(MOST_NAME_CHARACTERS).map(|c| if is_plain(c) { c } else { '_' }).collect();
    if name.replace('_', "/") == mount_point {
        return format!("%h{name}.json");
    }
    let mut digest = fnv::FnvHasher::default();
    digest.write(mount_point.as_bytes());
    format!("%h{name}+{:08x}.json", digest.finish() as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mount_point_has_a_short_name_of_its_own() {
        let long = "/a".repeat(200);
        let names = ["/mnt/data", "/mnt_data", "/mnt data", "/%h", &long, &(long.clone() + "/b")].map(file_name);
        assert_eq!(names[0], "%h_mnt_data.json");
        assert_eq!(HashSet::from(names.clone()).len(), names.len());
        assert!(names.iter().all(|name| name.len() < 150 && name.matches('%').count() == 1));
    }
}
