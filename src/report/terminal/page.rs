//! Lines of text for a terminal: wrapped to its width, with no control character from outside.

use comfy_table::{CellAlignment, ContentArrangement, Table};

use crate::text::printable;

const LABEL_COLUMNS: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Style {
    pub columns: usize,
    pub colour: bool,
}

impl Style {
    /// For pipes and files.
    pub const PLAIN: Self = Self { columns: 120, colour: false };
}

pub struct Page {
    style: Style,
    lines: Vec<String>,
}

impl Page {
    pub fn new(style: Style) -> Self {
        Self { style, lines: Vec::new() }
    }

    pub fn columns(&self) -> usize {
        self.style.columns
    }

    pub fn height(&self) -> usize {
        self.lines.len()
    }

    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| !line.is_empty()) {
            self.lines.push(String::new());
        }
    }

    pub fn paragraph(&mut self, text: &str) {
        self.wrap("", "", text);
    }

    /// A paragraph in bold, where there is colour.
    pub fn heading(&mut self, text: &str) {
        let first = self.lines.len();
        self.paragraph(text);
        if self.style.colour {
            self.lines[first..].iter_mut().for_each(|line| *line = format!("\x1b[1m{line}\x1b[0m"));
        }
    }

    /// Paragraphs that hang beside one label of up to nine characters.
    pub fn labelled(&mut self, label: &str, paragraphs: impl IntoIterator<Item = impl AsRef<str>>) {
        for (index, text) in paragraphs.into_iter().enumerate() {
            let lead = format!("{:LABEL_COLUMNS$}", if index == 0 { label } else { "" });
            self.wrap(&lead, &" ".repeat(LABEL_COLUMNS + 2), text.as_ref());
        }
    }

    /// A labelled line that is never wrapped, so that it can be pasted.
    pub fn command(&mut self, label: &str, command: &str) {
        self.lines.push(format!("{label:LABEL_COLUMNS$}{}", printable(command)));
    }

    /// A table without rules. A heading that starts with `>` marks a column of figures, set to the right.
    pub fn table(&mut self, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let mut table = Table::new();
        table.load_style(comfy_table::presets::NOTHING);
        table.set_content_arrangement(ContentArrangement::Dynamic);
        table.set_width(u16::try_from(self.style.columns + 2).unwrap_or(u16::MAX));
        table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
        for row in rows {
            table.add_row(row.iter().map(|cell| printable(cell).into_owned()));
        }
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((0, 2));
            if heading.starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        self.lines.extend(table.lines().map(|line| line.trim_end().to_owned()));
    }

    fn wrap(&mut self, first_indent: &str, later_indent: &str, text: &str) {
        let options = textwrap::Options::new(self.style.columns)
            .initial_indent(first_indent)
            .subsequent_indent(later_indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(false);
        self.lines.extend(textwrap::wrap(&printable(text), options).into_iter().map(Into::into));
    }

    pub fn finish(self) -> String {
        self.lines.join("\n") + "\n"
    }
}
