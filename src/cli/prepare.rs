//! `nfstune prepare`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::exit::Exit;
use super::output;
use crate::measure::{self, Halt, Prepared};
use crate::report::json::SCHEMA;
use crate::run::{DataFile, Target};
use crate::text::{count, printable, shell_word};
use crate::units::{self, MIB};

const EXAMPLES: &str = "\
Examples:
  # Write the data, then measure it
  nfstune prepare /data/nfstune --size 64G && nfstune sweep /data/nfstune

To measure the server's disks and not its cache, choose a size above its memory.";

/// Progress is told for each tenth, but no more often than the first time, and no less often than the second.
const PROGRESS_INTERVALS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(10));

/// Write random test data, for an export that has no large files
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder for the new files. It is created if its parent exists, and nothing in it is overwritten
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// How much to write in all, such as 64G
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    size: u64,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn parse_size(text: &str) -> Result<u64> {
    let bytes = units::parse_size(text)?;
    ensure!(bytes >= MIB, "a sweep reads no file under 1 MiB; write it like 64G");
    Ok(bytes)
}

#[derive(Serialize)]
struct PrepareJson<'a> {
    schema: u32,
    kind: &'static str,
    path: &'a str,
    mount_point: &'a str,
    fs_type: &'a str,
    bytes: u64,
    files: &'a [DataFile],
}

pub fn run(args: Args) -> Result<Exit> {
    let Prepared { target, removed_bytes, unfinished_bytes } =
        match measure::prepare(&args.folder, args.size, progress(args.size)) {
            Ok(prepared) => prepared,
            Err(halt @ Halt::Stalled(_)) => {
                bail!("{halt}. The next `nfstune prepare` there removes the unfinished files")
            }
            Err(halt) => return Exit::of_halt(halt),
        };
    if removed_bytes > 0 {
        output::tell(&format!(
            "Removed {} of unfinished files that a killed run had left.",
            units::size(removed_bytes)
        ));
    }
    if unfinished_bytes > 0 {
        let size = units::size(unfinished_bytes);
        output::tell(&format!(
            "Another run has {size} in nfstune-unfinished-* here. If it has ended, remove those files."
        ));
    }
    if args.json {
        let Target { path, mount_point, fs_type, files, .. } = &target;
        let (schema, kind, bytes) = (SCHEMA, "prepare", target.data_bytes());
        output::print_json(&PrepareJson { schema, kind, path, mount_point, fs_type, bytes, files })?;
    } else {
        output::print(summary(&target))?;
    }
    Ok(Exit::Done)
}

fn progress(all_bytes: u64) -> impl FnMut(u64) {
    output::tell(&format!("Writing {} of test data", units::size(all_bytes)));
    let (mut told_at, mut told_bytes) = (Instant::now(), 0);
    move |bytes| {
        let (silence, added_bytes) = (told_at.elapsed(), bytes - told_bytes);
        if silence >= if added_bytes >= all_bytes / 10 { PROGRESS_INTERVALS.0 } else { PROGRESS_INTERVALS.1 } {
            let share = units::percent(bytes as f64 / all_bytes as f64);
            let rate = units::rate(added_bytes as f64 / silence.as_secs_f64());
            output::tell(&format!("{share:>6}  {} at {rate}", units::size(bytes)));
            (told_at, told_bytes) = (Instant::now(), bytes);
        }
    }
}

fn summary(target: &Target) -> String {
    let (size, files) = (units::size(target.data_bytes()), count(target.files.len(), "file"));
    let not_nfs = if target.is_nfs() { "" } else { ", which is not NFS" };
    let (path, fs_type) = (printable(&target.path), printable(&target.fs_type));
    let word = shell_word(&target.path);
    format!(
        "Wrote {size} in {files} to {path} ({fs_type}{not_nfs}).\n\n\
         Next        nfstune sweep {word}\n\
         Afterwards  rm {word}/nfstune-data-*.bin\n"
    )
}
