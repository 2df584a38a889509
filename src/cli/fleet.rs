//! `nfstune fleet`.

use std::path::PathBuf;

use anyhow::Result;

use super::advice_flags::AdviceArgs;
use super::destination::Destination;
use super::exit::{Exit, Gates};
use super::output;
use super::redact_flags::RedactArgs;
use crate::advice::{FleetAssessment, Severity};
use crate::report::fleet::{self, FleetJson};
use crate::report::terminal::{self, Style};
use crate::report::{html, markdown};
use crate::workflow::{self, outputs::Content};

const EXAMPLES: &str = "\
Examples:
  # First sweep from all nodes at the same time
  srun nfstune sweep /data --block 1m --depths 1,2,4,8,16,32,64 \\
    --step-time 5s --start-at 14:30 -o 'runs/%h.json'
  # Show the slow nodes, the server's limit and the advice
  nfstune fleet runs
  # The same as a page, without names
  nfstune fleet runs --redact -o fleet.html
  # Exit 1 for a slow node, a lost run or a warning
  nfstune fleet runs --fail-on warning";

/// Find which nodes are slow or set up differently, and what the server gives to all of them together
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Saved runs, or folders to search for *.json; 100,000 runs at most
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
    /// What to write [default: by the ending of -o: html for .html, markdown for .md, json for .json; else text]
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
    /// Write the result as JSON, with every node
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    redaction: RedactArgs,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    advice: AdviceArgs,
    #[command(flatten)]
    gates: Gates,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    /// A summary of under 80 lines
    Text,
    /// Every node, without plots
    #[value(alias = "md")]
    Markdown,
    /// Every node, with plots, in one file
    #[value(alias = "htm")]
    Html,
    /// The same as --json
    Json,
}

pub fn run(args: Args) -> Result<Exit> {
    let by_ending = args.destination.format().unwrap_or(Format::Text);
    let format = if args.json { Format::Json } else { args.format.unwrap_or(by_ending) };
    let content = match format {
        Format::Text => Content::Text,
        Format::Markdown => Content::Markdown,
        Format::Html => Content::Html,
        Format::Json => Content::Json,
    };
    let mut runs = workflow::fleet::run_files(&args.runs)?;
    args.destination.check(content, &args.runs)?;
    // An earlier result in a folder of runs is not a lost run.
    if let Some(file) = args.destination.file().filter(|_| content == Content::Json) {
        runs.retain(|run| !crate::files::is_same_file(run, file));
    }
    let assessment = workflow::fleet::assess(&runs, &args.advice.adviser()?, args.redaction.redactor())?;
    let FleetAssessment { fleet, findings, .. } = &assessment;
    args.destination.write(content, |style| render(&assessment, format, style))?;
    let findings: Vec<_> = findings.iter().map(|found| found.finding.clone()).collect();
    // A slow node is certain, even where the verdict on the server is not.
    let stops_for_them = args.gates.expectation().fail_on.is_some_and(|least| least <= Severity::Warning);
    Ok(args.gates.judge(fleet.judged().filter(|_| fleet.stragglers.is_empty() || !stops_for_them), &findings))
}

fn render(assessment: &FleetAssessment, format: Format, style: Style) -> Result<String> {
    Ok(match format {
        Format::Text => terminal::fleet::render(assessment, style),
        Format::Markdown => markdown::render(&fleet::document(assessment)),
        Format::Html => html::render(&fleet::document(assessment)),
        Format::Json => output::json(&FleetJson::of(assessment))?,
    })
}
