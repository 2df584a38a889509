//! `nfstune check`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::advice_flags::AdviceArgs;
use super::bounds::{BoundsArgs, parse_block};
use super::exit::{Exit, Gates};
use super::output;
use crate::check::{Plans, Status};
use crate::plan::schedule;
use crate::report::check::{junit, nagios};
use crate::report::json::Tagged;
use crate::report::terminal;
use crate::workflow::check::{self, Checked, Load, Request};
use crate::workflow::sweep::Progress;

const EXAMPLES: &str = "\
Examples:
  # On a good node: save a run for each mount
  nfstune check -o good/
  # On a new node: check for the same mounts, settings and speed
  nfstune check --baseline good/
  # Before a job: check all but the speed
  nfstune check --no-load --baseline good/
  # One mount, which must read at 2 GB/s or more
  nfstune check /data --expect 2GB/s

Exits 0 if the node passed, 1 if it failed, and 3 if that is not known.
With --format nagios, the codes are 0, 2 and 3.";

/// Accept or reject this node: every NFS mount is there, answers, is set up right and reads fast enough
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A mount point, or the folder under one to read [default: every NFS mount that is live or should be]
    #[arg(value_name = "MOUNT")]
    mounts: Vec<PathBuf>,
    /// Compare with the runs that `check -o DIR` saved on one or more good nodes
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
    /// Save a run for each mount in DIR, for --baseline, `fleet` and `patch`; %h is the host's name
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Read no data, and so check all but the speed
    #[arg(long, conflicts_with = "block")]
    no_load: bool,
    /// Check a copy of a node without load: an unpacked sosreport, a copied root or a saved run
    #[arg(long, value_name = "PATH", conflicts_with_all = ["output", "block"])]
    from: Option<PathBuf>,
    /// Measure with reads of this size [default: as in the baseline, or 1 MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_block)]
    block: Option<u64>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Print the result as JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    bounds: BoundsArgs,
    #[command(flatten)]
    advice: AdviceArgs,
    #[command(flatten)]
    gates: Gates,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// For people; the first line is the answer
    #[default]
    Text,
    /// As --json
    Json,
    /// JUnit XML, with a test case for each check
    Junit,
    /// As a Nagios plugin, with its exit codes
    Nagios,
}

impl Args {
    fn request(&self) -> Result<Request> {
        let load = if self.no_load || self.from.is_some() { Load::None } else { Load::Sweep };
        let expectation = self.gates.expectation();
        ensure!(
            load == Load::Sweep || (expectation.bytes_per_second.is_none() && !self.bounds.dry_run),
            "--expect and --dry-run are about the load; leave them out, or leave out --no-load and --from"
        );
        Ok(Request {
            mounts: self.mounts.clone(),
            baseline: self.baseline.clone(),
            output: self.output.clone(),
            from: self.from.clone(),
            load,
            workload: self.block.and_then(|block| schedule::workloads(&[block], &[]).pop()),
            max_depth: self.bounds.max_depth,
            budget: self.bounds.budget,
            bounds: self.bounds.bounds(),
            expectation,
        })
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let format = if args.json { Format::Json } else { args.format };
    match check_node(&args, format) {
        Err(error) if format == Format::Nagios => Ok(unknown(&format!("{error:#}"))),
        exit => exit,
    }
}

/// Nagios takes exit 2 for a fault of the node, so a command line that is wrong must not end that way.
pub fn wrong_usage(error: &clap::Error) -> Option<Exit> {
    let words: Vec<_> = std::env::args_os().collect();
    let is_plugin = words.get(1).is_some_and(|command| command == "check")
        && (words.windows(2).any(|pair| pair == ["--format", "nagios"])
            || words.iter().any(|word| word == "--format=nagios"));
    (is_plugin && error.use_stderr()).then(|| unknown(error.to_string().lines().next().unwrap_or_default()))
}

fn unknown(why: &str) -> Exit {
    // The exit code says it too.
    let _ = output::print(nagios::unknown(why));
    Exit::Command(nagios::state(Status::Inconclusive).1)
}

fn check_node(args: &Args, format: Format) -> Result<Exit> {
    let (request, adviser) = (args.request()?, args.advice.adviser()?);
    if args.bounds.dry_run {
        ensure!(
            matches!(format, Format::Text | Format::Json),
            "--dry-run prints only text or JSON; leave out --format"
        );
        return check::preview(&request, &adviser).map_or_else(Exit::of_halt, |plans| print_plans(&plans, format));
    }
    let mut tell = |progress: Progress| match progress {
        // A monitoring agent may join standard error to the result.
        Progress::Note(note) if format != Format::Nagios => output::tell(note),
        _ => {}
    };
    let Checked { acceptance, halt, saved } = match check::check(&request, &adviser, &mut tell) {
        Ok(checked) => checked,
        Err(halt) => return Exit::of_halt(halt),
    };
    match format {
        Format::Text => output::print(terminal::check::render(&acceptance, output::style()))?,
        Format::Json => output::print_json(&Tagged::new("check", &acceptance))?,
        Format::Junit => output::print(junit::render(&acceptance))?,
        Format::Nagios => output::print(nagios::render(&acceptance))?,
    }
    saved?;
    match (halt, acceptance.status) {
        (_, status) if format == Format::Nagios => Ok(Exit::Command(nagios::state(status).1)),
        (Some(halt), _) => Exit::of_halt(halt),
        (None, Status::Passed) => Ok(Exit::Done),
        (None, Status::Failed) => Ok(Exit::GateFailed),
        (None, Status::Inconclusive) => Ok(Exit::Inconclusive),
    }
}

fn print_plans(plans: &Plans, format: Format) -> Result<Exit> {
    if format == Format::Json {
        output::print_json(&Tagged::new("check-plan", plans))?;
    } else {
        output::print(terminal::check::plans(plans, output::style()))?;
    }
    Ok(Exit::Done)
}
