//! `nfstune verify`.

use std::path::PathBuf;

use anyhow::Result;

use super::advice_flags::ChangeArgs;
use super::exit::Exit;
use super::output;
use crate::patch::Direction;
use crate::patch::verify::Status;
use crate::report::json::Tagged;
use crate::report::terminal;
use crate::workflow;

const EXAMPLES: &str = "\
Examples:
  # On the measured node, or on any other that was patched
  nfstune verify run.json
  # Give the flags that the patch was made with
  nfstune verify run.json --clients 200
  # After the patch was undone
  nfstune verify run.json --revert

Exits 1 until every change is live and would survive a reboot, and 3 if that
is not known.";

/// Check that a run's advice is live on this node, and will survive a reboot
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A saved run, one for each mount, or the folder from `check -o`; `-` reads standard input
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
    /// Read the configuration under DIR, and the live state too if DIR has a /proc
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    /// Check that the patch is gone, from the files and from the running node
    #[arg(long)]
    revert: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    changes: ChangeArgs,
}

pub fn run(args: Args) -> Result<Exit> {
    let direction = if args.revert { Direction::Revert } else { Direction::Apply };
    let requests =
        workflow::patch::requests(&args.runs, &args.changes.advice.adviser()?, &args.changes.set, direction)?;
    let verification = workflow::patch::verify(&requests, &args.root, direction)?;
    if args.json {
        output::print_json(&Tagged::new("verify", &verification))?;
    } else {
        output::print(terminal::patch::verification(&verification, output::style()))?;
    }
    Ok(match verification.status {
        Status::Passed | Status::NoChanges => Exit::Done,
        Status::Failed => Exit::GateFailed,
        Status::Inconclusive => Exit::Inconclusive,
    })
}
