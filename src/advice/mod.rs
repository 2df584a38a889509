//! From YAML rules and a diagnosis to findings and changes. Pure.

mod outcome;

pub use outcome::{Advice, Basis, Change, Finding, Scope, Severity};

use crate::analysis::Analysis;
use crate::host::{Host, Mount};
use crate::run::{AdviceFlags, Run};

/// A run with all that is derived from it.
#[derive(Clone, Debug)]
pub struct Assessment {
    pub run: Run,
    pub analysis: Analysis,
    /// Most severe first.
    pub findings: Vec<Finding>,
    pub advice: Advice,
}

/// The rules, and the flags that they answer to.
#[derive(Debug, Default)]
pub struct Adviser {
    pub flags: AdviceFlags,
}

/// How far the server's profile and this node's share let a trial go. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Allowance {
    pub nconnect: Option<u32>,
    pub slots_per_connection: Option<u32>,
    pub session_slots: Option<u32>,
    pub requests_in_flight: Option<u32>,
    pub rsize_bytes: Option<u64>,
}

impl Adviser {
    /// Analyses the run and advises on it. Flags that were not given are taken from the run.
    pub fn assess(&self, run: Run) -> anyhow::Result<Assessment> {
        let analysis = crate::analysis::analyse(&run);
        Ok(Assessment { run, analysis, findings: Vec::new(), advice: Advice::default() })
    }

    /// Findings and changes from a mount's settings and counters alone.
    pub fn inspect(&self, _host: &Host, _mount: &Mount) -> anyhow::Result<(Vec<Finding>, Advice)> {
        Ok((Vec::new(), Advice::default()))
    }

    pub fn allowance(&self, _host: &Host, _mount: &Mount) -> Allowance {
        Allowance::default()
    }
}
