//! `nfstune report`.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::advice_flags::AdviceArgs;
use super::exit::{Exit, Gates};
use super::output;
use crate::advice::Assessment;
use crate::report::json::RunJson;
use crate::report::terminal::{self, Style};
use crate::report::{html, markdown, vendor};
use crate::run::store;
use crate::{files, workflow};

const EXAMPLES: &str = "\
Examples:
  nfstune report run.json                                      The result again, without any load
  nfstune report run.json --redact -o ticket.html              A page for the storage vendor, without names
  nfstune report run.json --redact --format run -o safe.json   A run to attach to it";

/// Analyse a saved run again, or write it up for a storage vendor
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run that `sweep` or `watch` saved with -o; `-` reads standard input
    run: PathBuf,
    /// What to write [default: by the ending of -o: html for .html, markdown for .md, run for .json; else text]
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
    /// Write the result as JSON
    #[arg(long)]
    json: bool,
    /// Replace host names, addresses, exports, paths, users and command lines
    #[arg(long)]
    redact: bool,
    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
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
    Html,
    /// The same as --json
    Json,
    /// The saved run itself, for use with --redact
    Run,
}

impl Args {
    fn file(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    fn format(&self) -> Format {
        let ending = self.file().and_then(Path::extension).map(|ending| ending.to_string_lossy().to_lowercase());
        let implied = match ending.as_deref() {
            _ if self.json => Format::Json,
            Some("html" | "htm") => Format::Html,
            Some("md" | "markdown") => Format::Markdown,
            Some("json") => Format::Run,
            _ => Format::Text,
        };
        self.format.unwrap_or(implied)
    }
}

pub fn run(args: Args) -> Result<Exit> {
    if let Some(file) = args.file() {
        ensure!(!same_file(file, &args.run), "{}: -o would replace the run itself; name another file", file.display());
    }
    let adviser = args.advice.adviser()?;
    let mut assessment = workflow::report::assess(&args.run, &adviser)?;
    if args.redact {
        let same_answer;
        (assessment, same_answer) = workflow::report::without_names(&assessment, &adviser)?;
        if !same_answer {
            output::tell("nfstune: the advice differs without the names; if a rule goes by one, give --server");
        }
    }
    match args.file() {
        Some(file) => {
            files::write_atomically(file, render(&assessment, &args, Style::PLAIN)?.as_bytes())?;
            output::tell(&format!("Wrote {}", file.display()));
        }
        None => output::print(render(&assessment, &args, output::style())?)?,
    }
    Ok(args.gates.judge(Some(&assessment.analysis.diagnosis), &assessment.findings))
}

fn render(assessment: &Assessment, args: &Args, style: Style) -> Result<String> {
    // A run's file is often named after its host.
    let saved_as = Some(args.run.as_path()).filter(|path| !args.redact && *path != Path::new("-"));
    Ok(match args.format() {
        Format::Text => terminal::render(assessment, saved_as, style),
        Format::Markdown => markdown::render(&vendor::document(assessment)),
        Format::Html => html::render(&vendor::document(assessment)),
        Format::Json => output::json(&RunJson::of(assessment))?,
        Format::Run => store::to_json(&assessment.run)?,
    })
}

fn same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().filter(|at| at.is_file()).map(|at| (at.dev(), at.ino()));
    identity(a).is_some_and(|found| Some(found) == identity(b))
}
