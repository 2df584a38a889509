//! From text to lines of cells, under each separator that people use.

use super::heading;
use super::number::Written;

/// Wider lines are not a table's.
const MOST_CELLS: usize = 256;
const LONGEST_LINE_BYTES: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Separator {
    Byte(u8),
    /// Two spaces or more, so that a heading may have several words.
    Gap,
    Space,
}

impl Separator {
    /// In order of preference, where several give as many rows.
    pub const ALL: [Self; 6] =
        [Self::Byte(b'\t'), Self::Byte(b';'), Self::Byte(b'|'), Self::Byte(b','), Self::Gap, Self::Space];
}

#[derive(Clone, Debug)]
pub struct Line {
    /// In the file, from 1.
    pub number: usize,
    pub cells: Vec<String>,
    /// Each cell as a number. A comment has none.
    pub numbers: Vec<Option<Written>>,
    pub is_comment: bool,
}

impl Line {
    fn new(number: usize, mut cells: Vec<String>) -> Self {
        let mut is_comment = false;
        if let Some(first) = cells.first_mut().filter(|first| first.len() > 1 && first.starts_with('#')) {
            *first = first.trim_start_matches(['#', ' ']).to_owned();
            is_comment = true;
        }
        let numbers = cells.iter().map(|cell| Written::parse(cell).filter(|_| !is_comment)).collect();
        Self { number, cells, numbers, is_comment }
    }

    pub fn is_data(&self) -> bool {
        self.numbers.iter().flatten().count() >= 2
    }

    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn written(&self, column: usize) -> Option<&Written> {
        self.numbers.get(column)?.as_ref()
    }

    /// The cells up to the last that is filled.
    pub fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// The lines that hold anything but rules. A table that runs across the page is turned to run down it.
pub fn lines(text: &str, separator: Separator) -> Vec<Line> {
    let lines = text.lines().map(|line| if line.len() > LONGEST_LINE_BYTES { "" } else { line });
    let text: String = lines.flat_map(|line| plain(line).chain(['\n'])).collect();
    let rows = match separator {
        // Markdown's outer bar opens no column.
        Separator::Byte(b'|') => delimited(&text.lines().map(without_outer_bar).collect::<String>(), b'|'),
        Separator::Byte(byte) => delimited(&text, byte),
        Separator::Gap => (1..).zip(text.lines().map(split_at_gaps)).collect(),
        Separator::Space => (1..).zip(text.lines().map(split_at_spaces)).collect(),
    };
    let has_content = |cells: &[String]| cells.iter().any(|cell| cell.contains(char::is_alphanumeric));
    let kept = rows.into_iter().filter(|(_, cells)| cells.len() <= MOST_CELLS && has_content(cells));
    let lines: Vec<_> = kept.map(|(number, cells)| Line::new(number, cells)).collect();
    turned(&lines).unwrap_or(lines)
}

/// A line with ordinary spaces and bars.
fn plain(line: &str) -> impl Iterator<Item = char> {
    line.chars().filter_map(|c| match c {
        '\u{a0}' | '\u{202f}' | '\u{2009}' => Some(' '),
        '│' | '┃' | '┆' => Some('|'),
        '“' | '”' => Some('"'),
        '\u{feff}' | '\u{200b}' | '\u{1a}' => None,
        c => Some(c),
    })
}

/// Jira doubles the bars of a header.
fn without_outer_bar(line: &str) -> String {
    match line.trim().strip_prefix("||").filter(|inner| inner.ends_with("||")) {
        Some(header) => format!("{}\n", header.replace("||", "|")),
        None => format!("{}\n", line.trim_start().strip_prefix('|').unwrap_or(line)),
    }
}

fn delimited(text: &str, delimiter: u8) -> Vec<(usize, Vec<String>)> {
    // A quote opens a cell only right after the delimiter.
    let text = text.replace(&format!("{} \"", char::from(delimiter)), &format!("{}\"", char::from(delimiter)));
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let numbered = |record: csv::StringRecord| {
        let position = record.position()?;
        // The position is that of the empty lines before the record.
        let empty_lines = text.bytes().skip(position.byte() as usize).take_while(|byte| *byte == b'\n').count();
        Some((position.line() as usize + empty_lines, record.iter().take(MOST_CELLS + 1).map(bare).collect()))
    };
    reader.into_records().map_while(Result::ok).filter_map(numbered).collect()
}

/// A cell without padding, quotes or Markdown's emphasis.
fn bare(cell: &str) -> String {
    cell.trim().trim_start_matches("=\"").trim_matches(['*', '`', '"', '\'']).trim().to_owned()
}

fn split_at_gaps(line: &str) -> Vec<String> {
    let cells = line.split('\t').flat_map(|part| part.split("  ")).map(bare);
    cells.filter(|cell| !cell.is_empty()).take(MOST_CELLS + 1).collect()
}

/// Splits at every space, but keeps `319 MB/s`, `Throughput (MB/s)` and `queue depth` together.
fn split_at_spaces(line: &str) -> Vec<String> {
    let mut cells: Vec<String> = Vec::new();
    for word in line.split_whitespace().take(2 * MOST_CELLS).map(bare) {
        let continues = |last: &str| {
            let is_unit = Written::parse(last).is_some_and(|number| number.unit.is_empty()) && heading::is_unit(&word);
            let is_phrase =
                ["", "queue", "io", "block"].contains(&last.trim_start_matches(['#', ' ']).to_lowercase().as_str());
            is_unit || is_phrase || word.starts_with(['(', '['])
        };
        match cells.last_mut() {
            Some(last) if continues(last) => *last = format!("{last} {word}"),
            _ => cells.push(word),
        }
    }
    cells
}

/// The table turned on its side, if its first row is a name for concurrency and then the depths.
fn turned(lines: &[Line]) -> Option<Vec<Line>> {
    let rows: Vec<&Line> = lines.iter().filter(|line| line.is_data()).collect();
    let label = rows.first()?.cells.iter().position(|cell| !cell.is_empty())?;
    let (first, width) = (rows[0], rows[0].width());
    let runs_across = (2..=MOST_CELLS).contains(&rows.len())
        && heading::role(first.cell(label)).is_depth()
        && (label + 1..width).all(|column| first.written(column).is_some())
        && rows.iter().all(|row| row.written(label).is_none() && row.width() <= width)
        && !heading::role(rows[1].cell(label)).is_depth();
    let column = |index| Line::new(first.number, rows.iter().map(|row| row.cell(index).to_owned()).collect());
    runs_across.then(|| (label..width).map(column).collect())
}
