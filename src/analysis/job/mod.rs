//! The diagnosis of a watched job.

use schemars::JsonSchema;
use serde::Serialize;

use super::Diagnosis;
use crate::host::{Host, Mount};
use crate::run::{Run, Watch};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct JobAnalysis {
    #[serde(skip)]
    pub diagnosis: Diagnosis,
}

pub fn analyse(_run: &Run, _watch: &Watch, _host: &Host, _mount: Option<&Mount>) -> JobAnalysis {
    todo!()
}
