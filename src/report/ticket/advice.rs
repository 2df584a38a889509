//! The changes that the rules gave, and the next step.

use crate::advice::{Assessment, Change};
use crate::report::document::Document;
use crate::report::words::recipe;
use crate::units;

pub fn write(document: &mut Document, Assessment { analysis, advice, .. }: &Assessment) {
    document.list(advice.changes.iter().map(Change::in_full));
    if let Some(options) = &advice.mount_options {
        document.paragraph("Mount options with the change:");
        document.code("text", options);
    }
    document.facts([
        ("Recipe for a job", recipe(advice)),
        ("Measured with these changes", advice.expected_bytes_per_second.map(units::rate)),
    ]);
    for note in &advice.notes {
        document.paragraph(note);
    }
    document.facts([("Next step", analysis.diagnosis.next_step.clone())]);
}
