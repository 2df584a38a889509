//! Tests that drive the binary, as a user would.

pub mod support;

mod advice;
mod busy;
mod causes;
mod check;
mod compare;
mod engine;
mod fit;
mod fit_sources;
mod fleet;
mod inspect;
mod inspect_pastes;
mod manual;
mod network;
mod outputs;
mod patch;
mod prepare;
mod project;
mod recipe;
mod redact;
mod report;
mod rules;
mod samples;
mod secrets;
mod signals;
mod sweep;
mod ticket;
mod watch;
mod write;
