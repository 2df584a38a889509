//! elbencho's `--csvfile`: a row for each phase of each run (its `Statistics.cpp`).

use anyhow::Result;

use super::model::{Hints, Table};
use super::rows;

/// The rate up to the end of the last thread; `[first]` stops with the first one.
const THROUGHPUT: &str = "MiB/s [last]";
const DEPTH: [&str; 3] = ["hosts", "threads", "IO depth"];
/// The other columns that can tell one experiment from another.
const SETTINGS: [&str; 6] = ["label", "operation", "block size", "file size", "random", "direct IO"];

pub fn knows(text: &str) -> bool {
    text.lines().any(|line| [THROUGHPUT, "threads", "operation"].iter().all(|heading| names(line, heading)))
}

fn names(line: &str, heading: &str) -> bool {
    line.to_lowercase().contains(&heading.to_lowercase())
}

pub fn parse(text: &str, hints: &Hints) -> Result<Table> {
    let depth: Vec<_> = DEPTH.into_iter().filter(|heading| names(text, heading)).collect();
    let hints = Hints {
        depth_column: hints.depth_column.clone().or(Some(depth.join("*"))),
        throughput_column: hints.throughput_column.clone().or(Some(THROUGHPUT.into())),
        ..hints.clone()
    };
    let mut table = rows::parse(text, &hints)?;
    for row in &mut table.rows {
        row.labels.retain(|name, _| DEPTH.iter().chain(&SETTINGS).any(|known| known.eq_ignore_ascii_case(name)));
    }
    // Phases such as SYNC and MKDIRS move no data.
    table.notes.retain(|note| !note.ends_with(rows::NO_FIGURES));
    if table.rows.iter().any(|row| row.labels.get("operation").is_some_and(|phase| phase.starts_with("RWMIX"))) {
        table.notes.push(format!(
            "In an RWMIX phase, {THROUGHPUT} counts the writes, and `rwmix read {THROUGHPUT}` the reads."
        ));
    }
    Ok(table)
}
