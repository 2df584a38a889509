//! `nfstune apply`.

use std::path::PathBuf;

use anyhow::Result;

use super::exit::Exit;
use super::output;
use crate::report::json::Tagged;
use crate::report::patch::Applied;
use crate::report::terminal;
use crate::workflow;

const EXAMPLES: &str = "\
Examples:
  # Change this node
  nfstune patch run.json --format steps | sudo nfstune apply -
  # Ask whether another node would change
  nfstune patch run.json --format steps | ssh gpu07 nfstune apply - --check

The playbook and the manifest from `patch` run this command. It mounts and
unmounts nothing.";

/// Make the changes from `patch --format steps` on this node, and keep a record to undo them
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file that holds the steps; `-` reads standard input
    steps: PathBuf,
    /// Edit the configuration under DIR, such as a node image
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    /// Write nothing, and exit 1 if a file would change
    #[arg(long)]
    check: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let outcome = workflow::apply::apply(&args.steps, &args.root, args.check)?;
    let applied = Applied::of(&outcome, args.check);
    if args.json {
        output::print_json(&Tagged::new("apply", &applied))?;
    } else {
        output::print(terminal::patch::applied(&applied, output::style()))?;
    }
    Ok(if args.check && !outcome.edits.is_empty() { Exit::GateFailed } else { Exit::Done })
}
