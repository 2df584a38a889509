//! `nfstune report`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::advice_flags::AdviceArgs;
use super::destination::{Destination, save_run, tell_written};
use super::exit::{Exit, Gates};
use super::output;
use super::redact_flags::RedactArgs;
use crate::advice::{Adviser, Case};
use crate::report::json::RunJson;
use crate::report::terminal::{self, Style};
use crate::report::ticket::{self, CaseJson};
use crate::report::{html, markdown};
use crate::run::store;
use crate::workflow::{self, outputs::Content};

const EXAMPLES: &str = "\
Examples:
  # Show the result again, without any load
  nfstune report run.json
  # Write a page for the storage vendor
  nfstune report run.json --target 10GB/s -o ticket.html
  # Put a slow job, its sweep and a good node on one page, without names
  nfstune report job.json run.json good/ --redact --keep-addresses -o case.html
  # Make a run without names, to attach to a ticket
  nfstune report run.json --redact --format run -o safe.json";

/// Show saved runs again, or turn them into one ticket for a storage vendor
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Runs that were saved with -o, or folders of them, in any order; `-` reads standard input
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<PathBuf>,
    /// What to write [default: by the ending of -o: html for .html, markdown for .md, run for .json; else text]
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
    /// Write the result as JSON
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// The short result, as the run printed it
    Text,
    /// The full report, without plots
    #[value(alias = "md")]
    Markdown,
    /// The full report, in one file
    #[value(alias = "htm")]
    Html,
    /// The same as --json
    Json,
    /// The saved run itself, for use with --redact
    Run,
}

impl Format {
    fn content(self) -> Content {
        match self {
            Self::Text => Content::Text,
            Self::Markdown => Content::Markdown,
            Self::Html => Content::Html,
            Self::Json => Content::Json,
            Self::Run => Content::Run,
        }
    }
}

impl Args {
    fn format(&self) -> Format {
        let implied = match self.destination.format() {
            _ if self.json => Format::Json,
            Some(Format::Json) => Format::Run,
            by_ending => by_ending.unwrap_or(Format::Text),
        };
        self.format.unwrap_or(implied)
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let content = args.format().content();
    let adviser = args.advice.adviser()?;
    args.destination.check(content, &workflow::fleet::run_files(&args.runs)?)?;
    let case = match &args.runs[..] {
        [run] if !run.is_dir() => one_run(run, &args, &adviser)?,
        several => workflow::case::assess(several, &adviser, args.redaction.redactor())?,
    };
    match (args.destination.file().filter(|_| content == Content::Run), case.only_run()) {
        (Some(file), Some(only)) => {
            save_run(&mut only.assessment.run.clone(), file)?.iter().for_each(|file| tell_written(file))
        }
        _ => args.destination.write(content, |style| render(&case, &args, style))?,
    }
    let findings: Vec<_> = case.findings().into_iter().cloned().collect();
    Ok(args.gates.judge(Some(case.judged()), &findings))
}

fn one_run(path: &Path, args: &Args, adviser: &Adviser) -> Result<Case> {
    let named = workflow::report::assess(path, adviser)?;
    let Some(redactor) = args.redaction.redactor() else {
        return Ok(Case::of_one(named, (path != Path::new("-")).then(|| path.to_string_lossy().into_owned())));
    };
    let (redacted, same_answer) = workflow::report::without_names(&named, adviser, redactor)?;
    if !same_answer {
        output::tell("nfstune: the advice changed when the names were hidden; give --server PROFILE to keep it");
    }
    // A run's file is often named after its host.
    Ok(Case::of_one(redacted, None))
}

fn render(case: &Case, args: &Args, style: Style) -> Result<String> {
    let named = if args.redaction.redact { &[][..] } else { &args.runs[..] };
    Ok(match (args.format(), case.only_run()) {
        (Format::Markdown, _) => markdown::render(&ticket::document(case)),
        (Format::Html, _) => html::render(&ticket::document(case)),
        (Format::Text, Some(only)) => terminal::render(&only.assessment, only.file.as_deref().map(Path::new), style),
        (Format::Text, None) => terminal::case::render(case, named, style),
        (Format::Json, Some(only)) => output::json(&RunJson::of(&only.assessment))?,
        (Format::Json, None) => output::json(&CaseJson::of(case))?,
        (Format::Run, Some(only)) => store::to_json(&only.assessment.run)?,
        (Format::Run, None) => {
            bail!("a file holds one run, and several were named; name one, or add --json for the result")
        }
    })
}
