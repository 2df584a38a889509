//! Results as text, JSON, Markdown and HTML. Pure: it formats, and never computes.

pub mod check;
pub mod document;
pub mod fit_json;
pub mod fleet;
pub mod html;
pub mod inspect_json;
pub mod json;
pub mod markdown;
pub mod patch;
pub mod plot;
pub mod prometheus;
pub mod redact;
pub mod rules;
pub mod schemas;
pub mod terminal;
pub mod ticket;
mod words;
