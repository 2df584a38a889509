//! Flags, progress and exit codes, with a file for each command.

pub mod advice_flags;
mod apply;
mod bounds;
mod check;
mod compare;
mod conclude;
mod demo;
mod destination;
pub mod exit;
mod fit;
mod fleet;
mod generate;
mod inspect;
pub mod output;
mod patch;
mod prepare;
mod redact_flags;
mod report;
mod rules;
mod sweep;
mod verify;
mod watch;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use exit::Exit;

/// Finds which queue limits a Linux NFS client, and writes the change that lifts the limit
#[derive(Debug, Parser)]
#[command(name = "nfstune", version, max_term_width = 120, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  # Accept or reject a new node
  nfstune check --baseline good/
  # Find why a job is slow
  nfstune watch /data -o job.json -- python load.py
  # Find what limits the mount, and print the fix
  nfstune sweep /data -o run.json && nfstune patch run.json
  # Write to the storage vendor
  nfstune report job.json run.json --target 10GB/s -o ticket.html

Exit codes: 0 done; 1 a check failed; 2 error; 3 a check could not be judged;
130 interrupted; 143 terminated.";

#[derive(Debug, Subcommand)]
enum Command {
    Check(Box<check::Args>),
    Inspect(inspect::Args),
    Watch(Box<watch::Args>),
    Sweep(Box<sweep::Args>),
    Patch(patch::Args),
    Apply(apply::Args),
    Verify(verify::Args),
    Report(report::Args),
    Compare(compare::Args),
    Fleet(fleet::Args),
    Fit(fit::Args),
    Prepare(prepare::Args),
    Rules(rules::Args),
    Demo(demo::Args),
    #[command(name = crate::measure::WORKER_SUBCOMMAND, hide = true)]
    Worker,
    /// Write man pages, shell completions and JSON schemas
    #[command(hide = true)]
    Generate(generate::Args),
}

fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Sweep(args) => sweep::run(*args),
        Command::Demo(args) => demo::run(args),
        Command::Generate(args) => generate::run(args, <Cli as clap::CommandFactory>::command()),
        Command::Inspect(args) => inspect::run(args),
        Command::Check(args) => check::run(*args),
        Command::Prepare(args) => prepare::run(args),
        Command::Watch(args) => watch::run(*args),
        Command::Worker => crate::measure::serve().map(|()| Exit::Done),
        Command::Report(args) => report::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Fleet(args) => fleet::run(args),
        Command::Patch(args) => patch::run(args),
        Command::Apply(args) => apply::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Fit(args) => fit::run(args),
        Command::Rules(args) => rules::run(args),
    }
}

pub fn main() -> ExitCode {
    let exit = match Cli::try_parse() {
        Ok(cli) => dispatch(cli.command),
        Err(error) => Ok(check::wrong_usage(&error).unwrap_or_else(|| error.exit())),
    };
    let exit = exit.unwrap_or_else(|error| {
        output::tell(&format!("nfstune: {error:#}"));
        Exit::Error
    });
    ExitCode::from(exit.code())
}
