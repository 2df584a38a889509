//! Tests that drive the binary, as a user would.

pub mod support;

mod fit;
mod inspect;
mod prepare;
mod rules;
