//! Results as text, JSON, Markdown and HTML. Pure: it formats, and never computes.

pub mod json;
pub mod terminal;
