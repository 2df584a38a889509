//! Tests that drive the binary, as a user would.

pub mod support;

mod fit;
mod prepare;
mod rules;
