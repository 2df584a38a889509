//! Tests that drive the binary, as a user would.

pub mod support;

mod engine;
mod fit;
mod fleet;
mod inspect;
mod prepare;
mod rules;
mod watch;
