//! `nfstune fit`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::exit::Exit;
use super::output;
use crate::import::table::Hints;
use crate::report::fit_json::FitJson;
use crate::report::terminal;
use crate::workflow;

const EXAMPLES: &str = "\
Examples:
  # A table with a column of threads or iodepth, and one of IOPS or MB/s
  nfstune fit results.csv
  # The output of fio, as JSON or as plain text
  nfstune fit qd*.json
  # One of several curves in a table
  nfstune fit all.csv --only bs=1m --throughput-column 'read MB/s'";

/// Find where throughput levels off or falls, in a table or in the output of fio or elbencho
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Tables, fio's output or elbencho's CSV; all their rows make one curve. `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The column of threads or queue depth, by heading or by position from 1; `nodes*threads` multiplies two
    #[arg(long, value_name = "COLUMN")]
    depth_column: Option<String>,
    /// The column of throughput, or of the time that a run took, by heading or by position from 1
    #[arg(long, value_name = "COLUMN")]
    throughput_column: Option<String>,
    /// Keep only the rows with this value, such as bs=4k; may be repeated
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = parse_choice)]
    only: Vec<(String, String)>,
    /// The decimal mark, for numbers such as 1,145 that can be read both ways
    #[arg(long, value_name = "MARK")]
    decimal: Option<Mark>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Mark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

fn parse_choice(text: &str) -> Result<(String, String)> {
    let (column, value) = text.split_once('=').context("write it like bs=4k")?;
    Ok((column.trim().to_owned(), value.trim().to_owned()))
}

pub fn run(args: Args) -> Result<Exit> {
    let decimal_mark = args.decimal.map(|mark| match mark {
        Mark::Point => '.',
        Mark::Comma => ',',
    });
    let Args { depth_column, throughput_column, only, .. } = args;
    let fit = workflow::fit::fit(&args.files, &Hints { depth_column, throughput_column, decimal_mark, only })?;
    if args.json {
        output::print_json(&FitJson::of(&fit))?;
    } else {
        output::print(terminal::fit::render(&fit, output::style()))?;
    }
    Ok(Exit::Done)
}
