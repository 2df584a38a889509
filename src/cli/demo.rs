//! `nfstune demo`.

use anyhow::Result;

use super::advice_flags::AdviceArgs;
use super::destination::save_run;
use super::exit::{Exit, Gates};
use super::output;
use crate::report::json::RunJson;
use crate::report::terminal;
use crate::workflow::outputs::Content;
use crate::workflow::saving;

const RECORDING: &str = include_str!("../../fixtures/v2/demo.json");

const EXAMPLES: &str = "\
Examples:
  # See what a result looks like
  nfstune demo
  # Save the run, to try other commands on it
  nfstune demo -o demo.json && nfstune report demo.json -o demo.html";

/// Show the result of a recorded sweep, of a mount with 128 slots; it measures nothing
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Save the recording as a run
    #[arg(short, long, value_name = "RUN")]
    output: Option<std::path::PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    advice: AdviceArgs,
    #[command(flatten)]
    gates: Gates,
}

pub fn run(args: Args) -> Result<Exit> {
    let mut assessment = args.advice.adviser()?.assess(saving::parse(RECORDING)?)?;
    let file = match &args.output {
        Some(name) => save_run(&mut assessment.run, &saving::destination(name, Content::Run, Vec::new())?)?,
        None => None,
    };
    if args.json {
        output::tell(terminal::sweep::RECORDING_NOTICE);
        let mut json = RunJson::of(&assessment);
        json.recording = true;
        output::print_json(&json)?;
    } else {
        output::print(terminal::sweep::render_recording(&assessment, file.as_deref(), output::style()))?;
    }
    Ok(args.gates.judge(Some(&assessment.analysis.diagnosis), &assessment.findings))
}
