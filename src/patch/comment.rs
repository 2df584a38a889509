//! The comment that opens every format: why, from which run, and when it takes effect.

use super::Direction;
use super::request::Request;
use crate::advice::Change;
use crate::text::{name_of, printable};

const COLUMNS: usize = 110;

pub fn heading(request: &Request, direction: Direction, notes: &[String]) -> String {
    let verb = if direction == Direction::Apply { "The advice" } else { "This reverts the advice" };
    let host = request.hostname.as_deref().unwrap_or("an unnamed host");
    let when = request.started_at.strftime("%Y-%m-%d %H:%M:%S UTC");
    let mut text = paragraph("", &format!("{verb} of nfstune for {}.", request.subject()));
    text += &paragraph("Run: ", &format!("{}, on {host} at {when}", request.run_name));
    text += &paragraph("Verdict: ", &request.verdict);
    for change in &request.changes {
        text += "#\n";
        text += &paragraph("", &summary(change));
        text += &paragraph("  Why: ", &change.reason);
        text += &paragraph("  Takes effect: ", &change.takes_effect);
    }
    text + &notes.iter().map(|note| format!("#\n{}", paragraph("", note))).collect::<String>()
}

/// `nconnect: 1 to 4 (measured)`.
pub fn summary(change: &Change) -> String {
    let from = change.from.as_ref().map(|from| format!("{from} to ")).unwrap_or_default();
    format!("{}: {from}{} ({})", change.setting, change.to, name_of(change.basis))
}

/// Text as `#` lines. Nothing in it can end the comment.
pub fn paragraph(label: &str, text: &str) -> String {
    let (first, later) = (format!("# {label}"), format!("# {:1$}", "", label.len()));
    let options = textwrap::Options::new(COLUMNS)
        .initial_indent(&first)
        .subsequent_indent(&later)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    // YAML allows these two nowhere.
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    textwrap::fill(&text, options) + "\n"
}
