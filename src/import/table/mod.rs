//! Throughput against concurrency, from a table, or from fio's or elbencho's output.

mod columns;
mod elbencho;
mod fio;
mod grid;
mod heading;
mod model;
mod number;
mod rows;
#[cfg(test)]
mod tests;
mod totals;

use anyhow::{Result, ensure};

pub use heading::Unit;
pub use model::{Hints, Row, Table};

use super::paste;

/// Far above any real sweep, and low enough to fit at once.
const MOST_ROWS: usize = 10_000;

/// Whether a text is in a format, and how to read it.
type Format = (fn(&str) -> bool, fn(&str, &Hints) -> Result<Table>);

/// The first that knows a text reads it. Any other text is read as rows of cells.
const FORMATS: &[Format] =
    &[(fio::json::knows, fio::json::parse), (fio::text::knows, fio::text::parse), (elbencho::knows, elbencho::parse)];

impl Table {
    /// Reads one file's text, whichever kind it is.
    pub fn parse(text: &str, hints: &Hints) -> Result<Self> {
        let text = &*paste::plain(text);
        let known = FORMATS.iter().find(|(knows, _)| knows(text));
        let mut table = known.map_or_else(|| rows::parse(text, hints), |(_, parse)| parse(text, hints))?;
        ensure!(table.rows.len() <= MOST_ROWS, "more than {MOST_ROWS} rows; average the rows of each depth first");
        table.notes.dedup();
        Ok(table)
    }
}
