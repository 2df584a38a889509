//! Tests that drive the binary, as a user would.

pub mod support;

mod engine;
mod compare;
mod fit;
mod fleet;
mod inspect;
mod patch;
mod prepare;
mod redact;
mod report;
mod rules;
mod watch;
