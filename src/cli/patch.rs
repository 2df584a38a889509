//! `nfstune patch`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;

use super::advice_flags::ChangeArgs;
use super::exit::Exit;
use super::output;
use crate::patch::{Direction, Format};
use crate::report::json::Tagged;
use crate::report::patch::PatchOutcome;
use crate::report::terminal::{self, Style};
use crate::text::printable;
use crate::workflow;

const EXAMPLES: &str = "\
Examples:
  # See the change, and the steps that make it live
  nfstune patch run.json
  # Apply it
  nfstune patch run.json | sudo patch -p1 -d /
  # Undo it
  nfstune patch run.json --revert | sudo patch -p1 -d /
  # Write a playbook for many nodes
  nfstune patch run.json --format ansible > nfs.yml
  # Make one patch for two mounts
  nfstune patch data.json home.json";

/// Print a run's advice as a diff, or for Ansible, Puppet or Kubernetes; never applies it
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A saved run, one for each mount, or the folder from `check -o`; `-` reads standard input
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Work from the configuration under DIR, such as a node image
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    /// Print the change that undoes this patch on this node
    #[arg(long)]
    revert: bool,
    /// Print the patch, its notes and its steps as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    changes: ChangeArgs,
}

pub fn run(args: Args) -> Result<Exit> {
    let direction = if args.revert { Direction::Revert } else { Direction::Apply };
    let requests =
        workflow::patch::requests(&args.runs, &args.changes.advice.adviser()?, &args.changes.set, direction)?;
    let patch = workflow::patch::patch(&requests, &args.root, args.format, direction)?;
    let outcome = PatchOutcome::of(&requests, &patch, args.format, direction);
    if args.json {
        output::print_json(&Tagged::new("patch", &outcome))?;
        return Ok(Exit::Done);
    }
    // A diff must be exact, but a terminal must not act on the bytes that it quotes.
    if std::io::stdout().is_terminal() {
        output::print(for_terminal(&patch.text))?
    } else {
        output::print(&patch.text)?
    }
    let style = Style { colour: false, ..output::style() };
    output::tell(&terminal::patch::render(&outcome, &requests, &args.root, style));
    Ok(Exit::Done)
}

fn for_terminal(text: &[u8]) -> String {
    let line = |line: &str| line.split('\t').map(printable).collect::<Vec<_>>().join("\t") + "\n";
    String::from_utf8_lossy(text).lines().map(line).collect()
}
