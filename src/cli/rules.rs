//! `nfstune rules`.

use std::path::PathBuf;

use anyhow::Result;

use super::exit::Exit;
use super::output;
use crate::report::rules::Listing;
use crate::workflow;

/// List, show or check the rules and the server profiles
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  nfstune rules show small-rsize > site/rsize.yaml && nfstune rules check site")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Add the site rules in DIR, after those in /etc/nfstune/rules.d
    #[arg(long, value_name = "DIR", global = true)]
    rules: Vec<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the rules and the server profiles
    #[command(after_help = "Example:\n  nfstune rules list --rules site")]
    List {
        /// List the facts that a rule can test instead
        #[arg(long)]
        facts: bool,
    },
    /// Print one rule or profile, as a file to edit
    #[command(after_help = "Example:\n  nfstune rules show azure-netapp-files")]
    Show {
        /// The id of a rule or a profile
        id: String,
    },
    /// Check site rules; exit 2 with the file, the line and the cause of a fault
    #[command(after_help = "Example:\n  nfstune rules check site")]
    Check {
        /// Folders or files, besides /etc/nfstune/rules.d
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
}

pub fn run(mut args: Args) -> Result<Exit> {
    if let Action::Check { paths } = &mut args.action {
        args.rules.append(paths);
    }
    let loaded = workflow::rules::load(&args.rules)?;
    let mut listing = Listing::of(&loaded.rules, &loaded.files);
    if let Action::Show { id } = &args.action {
        listing = listing.narrowed(&loaded.rules, id)?;
    }
    match args.action {
        _ if args.json => output::print_json(&listing),
        Action::List { facts: false } => output::print(listing.tables(output::style())),
        Action::List { facts: true } => output::print(listing.facts_table(output::style())),
        Action::Show { .. } => output::print(listing.yaml()?),
        Action::Check { .. } => output::print(listing.summary(output::style())),
    }?;
    Ok(Exit::Done)
}
