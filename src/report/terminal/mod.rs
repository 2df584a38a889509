//! Results for a terminal, a file for each command.

pub mod compare;
pub mod fit;
mod page;

pub use page::{Page, Style};
