//! Exit codes, and the gates that choose them.

use anyhow::{Result, anyhow};

use super::output;
use crate::advice::{Expectation, Finding, Judgement, Severity};
use crate::diagnosis::Diagnosis;
use crate::measure::Halt;
use crate::run::Outcome;
use crate::units;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done,
    GateFailed,
    Error,
    Inconclusive,
    Interrupted,
    Terminated,
    /// The status of a watched command that failed, or one of another convention.
    Command(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::GateFailed => 1,
            Self::Error => 2,
            Self::Inconclusive => 3,
            Self::Interrupted => 130,
            Self::Terminated => 143,
            Self::Command(status) => status,
        }
    }

    /// The exit of a command that was halted before it had anything to show.
    pub fn of_halt(halt: Halt) -> Result<Self> {
        Self::of_unfinished(halt.outcome()).filter(|exit| *exit != Self::Error).ok_or_else(|| anyhow!("{halt}"))
    }

    /// The exit of a run that did not reach its end.
    pub fn of_unfinished(outcome: Outcome) -> Option<Self> {
        match outcome {
            Outcome::Complete => None,
            Outcome::Interrupted => Some(Self::Interrupted),
            Outcome::Terminated => Some(Self::Terminated),
            Outcome::Stalled | Outcome::Failed => Some(Self::Error),
        }
    }
}

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Pass or fail")]
pub struct Gates {
    /// Exit 1 unless peak throughput reaches RATE, such as 2GB/s; exit 3 if the result is inconclusive
    #[arg(long, value_name = "RATE", value_parser = units::parse_rate)]
    expect: Option<f64>,
    /// Exit 1 if there is a finding of this severity or worse
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
}

impl Gates {
    pub fn expectation(&self) -> Expectation {
        Expectation { bytes_per_second: self.expect, fail_on: self.fail_on }
    }

    /// Says on standard error why a result did not pass. `diagnosis` is `None` where nothing was measured.
    pub fn judge(&self, diagnosis: Option<&Diagnosis>, findings: &[Finding]) -> Exit {
        let (exit, why) = match self.expectation().judge(diagnosis, findings) {
            Judgement::Passed => return Exit::Done,
            Judgement::Failed(why) => (Exit::GateFailed, why),
            Judgement::Inconclusive(why) => (Exit::Inconclusive, why),
        };
        output::tell(&format!("nfstune: {why}"));
        exit
    }
}
