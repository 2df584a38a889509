//! `report` and `compare`: saved runs, analysed again.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::advice::{Adviser, Assessment};
use crate::run::store;

/// Redaction comes first, so that nothing derived from the run can hold a name.
pub fn assess(path: &Path, redact: bool, adviser: &Adviser) -> Result<Assessment> {
    ensure!(!redact, "--redact is not available yet");
    adviser.assess(store::open(path)?)
}
