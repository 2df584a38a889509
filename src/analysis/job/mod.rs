//! The diagnosis of a watched job.

mod figures;

pub use figures::*;

use crate::host::{Host, Mount};
use crate::run::{Run, Watch};

pub fn analyse(_run: &Run, _watch: &Watch, _host: &Host, _mount: Option<&Mount>) -> JobAnalysis {
    todo!()
}
