//! `key = value` lines under `[section]` headings, as in systemd units, nfs.conf and nfsmount.conf.

use std::rc::Rc;

use super::Configured;
use super::scan::{self, Joining, Line, Span};
use super::tree::File;

pub struct Entry {
    /// The text between the brackets.
    pub section: Rc<str>,
    pub key: String,
    pub value: Span,
    pub line: Line,
    heading: Span,
}

pub fn entries(file: &File) -> Vec<Entry> {
    let (mut section, mut heading) = (Rc::<str>::from(""), 0..0);
    let mut found = Vec::new();
    for line in file.lines(Joining::Backslash) {
        if let Some(rest) = file.text(&line.span).strip_prefix('[') {
            section = rest.split(']').next().unwrap_or_default().trim().into();
            heading = line.span;
        } else if let Some((key, value)) = scan::assignment(&file.bytes, line.span.clone()) {
            let key = file.text(&key).into_owned();
            found.push(Entry { section: Rc::clone(&section), key, value, line, heading: heading.clone() });
        }
    }
    found
}

impl Entry {
    pub fn keep(&self, file: &File) {
        file.keep(&self.heading);
        file.keep(&self.line.span);
    }

    /// Keeps the entry, and gives its value as nfs-utils reads it: up to any comment.
    pub fn setting(&self, file: &File) -> Configured {
        self.keep(file);
        let comment = file.bytes[self.value.clone()].iter().position(|byte| matches!(byte, b'#' | b';'));
        let end = comment.map_or(self.value.end, |offset| self.value.start + offset);
        file.configured(&self.line, scan::trim(&file.bytes, self.value.start..end))
    }
}
