//! The only code that makes load or mounts: engines, the worker process, trial mounts and sampling.

use std::path::PathBuf;

use crate::host::Mount;
use crate::plan::{Bounds, StepOrder};
use crate::run::{HostSnapshot, Step, Target, TrialSettings, Workload};

/// Why measuring cannot go on.
#[derive(Debug)]
pub enum Halt {
    Interrupted,
    Terminated,
    /// The server stopped answering; the text says what was waited for, and for how long.
    Stalled(String),
    /// `--max-bytes` is spent.
    MaxBytes,
    /// The step did not fit in its `time_left`.
    Budget,
    /// A private mount cannot be isolated; the text says why.
    Unavailable(String),
    Failed(anyhow::Error),
}

/// What to read.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A file, a folder or a mount point.
    Path(PathBuf),
    /// A private copy of a live mount with other settings, reading the same files.
    Trial { live: Box<Mount>, target: Target, settings: TrialSettings },
    /// A private mount of `HOST:/EXPORT`, with the user's `--options`.
    Export { export: String, options: Option<String>, settings: TrialSettings },
}

/// One run's signals, watchdog and bounds.
pub struct Bench {}

impl Bench {
    pub fn new(_bounds: Bounds) -> anyhow::Result<Self> {
        todo!()
    }

    /// Starts a worker on the subject, and finds files that suit these workloads. Reads no data.
    pub fn open(&self, _subject: &Subject, _workloads: &[Workload]) -> Result<Reader<'_>, Halt> {
        todo!()
    }

    /// Waits for `--start-at`, or for a signal.
    pub fn wait_until(&self, _moment: jiff::Timestamp) -> Result<(), Halt> {
        todo!()
    }
}

/// A worker process with its files. Dropping it ends the worker, and never waits on a hung server.
pub struct Reader<'a> {
    _bench: &'a Bench,
}

impl Reader<'_> {
    pub fn target(&self) -> &Target {
        todo!()
    }

    /// The host as the worker sees it.
    pub fn capture(&self) -> HostSnapshot {
        todo!()
    }

    /// The greatest depth at which this workload can run here.
    pub fn max_depth(&self, _workload: Workload) -> u32 {
        todo!()
    }

    /// Moves to the order's depth, warms up and measures. The depth stays held afterwards.
    pub fn step(&mut self, _workload: Workload, _order: &StepOrder) -> Result<Step, Halt> {
        todo!()
    }

    /// Stops reading, and waits for what is in flight.
    pub fn rest(&mut self) -> Result<(), Halt> {
        todo!()
    }
}

/// Why no trial of this mount can be isolated, as far as can be told without trying.
pub fn trial_obstacle(_live: &Mount) -> Option<String> {
    todo!()
}

/// Puts back the host-wide settings that a killed run left changed, and says which.
pub fn restore_from_journal() -> anyhow::Result<Vec<String>> {
    todo!()
}
