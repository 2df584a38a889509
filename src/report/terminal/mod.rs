//! Results for a terminal, a file for each command.

mod page;

pub use page::{Page, Style};
