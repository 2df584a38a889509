//! Standard output for results, and standard error for everything else.

use std::io::{ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::report::terminal::Style;
use crate::text::{is_control, printable};

const FEWEST_COLUMNS: usize = 30;

/// How results should look on standard output.
pub fn style() -> Style {
    let stdout = std::io::stdout();
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured = || terminal_size::terminal_size_of(&stdout).map(|(width, _)| usize::from(width.0));
    let declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
        || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    let widest = Style::PLAIN.columns;
    Style {
        columns: asked.or_else(measured).map_or(widest, |columns| columns.clamp(FEWEST_COLUMNS, widest)),
        colour: stdout.is_terminal() && !declined,
    }
}

/// Prints a result. A reader that has left is no error.
pub fn print(result: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(result.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write the result to standard output"),
    }
}

pub fn print_json(result: &impl Serialize) -> Result<()> {
    print(json(result)?)
}

pub fn json(result: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string_pretty(result)?;
    if json.is_ascii() && !json.contains('\x7f') {
        return Ok(json + "\n");
    }
    // JSON allows C1 and direction controls unescaped, and a terminal would act on them.
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        if c != '\n' && is_control(c) { safe.push_str(&format!("\\u{:04x}", u32::from(c))) } else { safe.push(c) }
    }
    Ok(safe + "\n")
}

/// Says something on standard error: progress, a warning or an error.
pub fn tell(message: &str) {
    let lines: String = message.lines().map(|line| format!("{}\n", printable(line))).collect();
    // There is nowhere left to report a failure.
    let _ = std::io::stderr().write_all(lines.as_bytes());
}
