//! What a terminal, a mail or a log put around each line, taken off again. Every line keeps its number.

use std::borrow::Cow;

/// A time of day lies within this many words of a log line's start, as in `Thu Jan  1 14:00:00`.
const MOST_STAMP_WORDS: usize = 4;

/// The text without colours, quoting, or a time before each line.
pub fn plain(text: &str) -> Cow<'_, str> {
    let text = if text.contains('\x1b') { Cow::Owned(without_escapes(text)) } else { Cow::Borrowed(text) };
    let is_stamped = text.lines().any(|line| line.contains(" mounted on ") && unstamped(unquoted(line)).is_some());
    if !is_stamped && !text.lines().any(|line| line.trim_start().starts_with('>')) {
        return text;
    }
    let mut plain = String::with_capacity(text.len());
    for line in text.split_inclusive('\n').map(unquoted) {
        match unstamped(line).filter(|_| is_stamped) {
            Some(rest) => plain.extend(without_program(rest)),
            None => plain.push_str(line),
        }
    }
    Cow::Owned(plain)
}

/// Drops what `grep --color` and a shell's prompt send. Any other escape may be part of a name.
fn without_escapes(text: &str) -> String {
    let mut pieces = text.split('\x1b');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let code =
            piece.strip_prefix('[').map(|code| code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';'));
        let colour = code.and_then(|code| code.strip_prefix(['m', 'K']));
        let mode = || code?.strip_prefix("?2004")?.strip_prefix(['h', 'l']).map(|rest| rest.trim_start_matches('\r'));
        let title = || piece.strip_prefix(']')?.split_once('\x07').filter(|(title, _)| !title.contains('\n'));
        match colour.or_else(mode).or_else(|| Some(title()?.1)) {
            Some(rest) => plain.push_str(rest),
            None => plain.extend(["\x1b", piece]),
        }
    }
    plain
}

/// Drops the `> ` of each level of a quoted mail.
fn unquoted(mut line: &str) -> &str {
    while let Some(rest) = line.trim_start().strip_prefix('>') {
        line = rest.strip_prefix(' ').unwrap_or(rest);
    }
    line
}

/// What follows the date and time that `ts`, awk or a journal put first.
fn unstamped(line: &str) -> Option<&str> {
    let is_time = |word: &str| {
        let is_clock = |text: &[u8]| {
            text.iter().enumerate().all(|(at, c)| if at % 3 == 2 { *c == b':' } else { c.is_ascii_digit() })
        };
        word.as_bytes().windows(8).any(is_clock) && !word.contains(":/")
    };
    let mut rest = line;
    for _ in 0..MOST_STAMP_WORDS {
        let (word, after) = first_word(rest);
        rest = after;
        if is_time(word) {
            while is_end_of_stamp(first_word(rest).0) {
                rest = first_word(rest).1;
            }
            return Some(rest.strip_prefix(' ').unwrap_or(rest));
        }
    }
    None
}

/// A zone, `PM`, a year or a dividing mark.
fn is_end_of_stamp(word: &str) -> bool {
    let is_zone = (2..=5).contains(&word.len()) && word.bytes().all(|c| c.is_ascii_uppercase()) && word != "RPC";
    let is_year = word.len() == 4 && word.starts_with("20") && word.bytes().all(|c| c.is_ascii_digit());
    is_zone || is_year || matches!(word, "|" | "-" | ":")
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches(' ');
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

/// A journal's `gpu01 nfsiostat[12]: LINE` becomes `gpu01: LINE`.
fn without_program(line: &str) -> [&str; 3] {
    let (host, rest) = first_word(line);
    match first_word(rest) {
        (program, own) if program.ends_with("]:") => [host, ":", own],
        _ => [line, "", ""],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINES: &str = "nas:/a mounted on /a:\n\n   ops/s  rpc bklog\n\tRPC iostats\n  2016.000  0.000\n";

    #[test]
    fn a_time_before_each_line_goes() {
        let stamps = [
            "2026-01-01 14:00:00 ",
            "Jan  1 14:00:00 ",
            "[14:00:00] ",
            "2026-01-01T14:00:00.5Z ",
            "Thu Jan  1 02:00:00 PM CET 2026 | ",
        ];
        let led_by = |lead: &str| LINES.lines().map(|line| format!("{lead}{line}\n")).collect::<String>();
        stamps.into_iter().for_each(|stamp| assert_eq!(plain(&led_by(stamp)), LINES, "{stamp}"));
        assert_eq!(plain(&led_by("Jan 01 14:00:00 gpu01 sh[12]: ")), led_by("gpu01: "));
        let unstamped = "Thu Jan  1 14:00:00 UTC 2026\n[fd00::10:20:30]:/a mounted on /a:\n";
        assert_eq!(plain(unstamped), unstamped);
    }

    #[test]
    fn what_grep_and_a_shell_send_to_the_terminal_goes() {
        let sent =
            "\x1b[?2004h\x1b]0;me@a: ~\x07$ mount\n\x1b[?2004l\rtype \x1b[01;31m\x1b[Knfs\x1b[m\x1b[K4 /a\x1b[2J\n";
        assert_eq!(plain(sent), "$ mount\ntype nfs4 /a\x1b[2J\n");
    }
}
