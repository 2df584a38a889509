//! From a run's raw observations to steps, curves and a diagnosis. Pure: it reads no file and no clock.

pub mod compare;
pub mod curve;
mod diagnosis;
pub mod fit;
pub mod job;
pub mod littles_law;
mod series;
pub mod statistics;
mod step;
pub mod table;
mod trials;
pub mod usl;

pub use diagnosis::{Cause, Ceiling, CeilingSource, Confidence, Diagnosis, Estimate, Limit, Operation};
pub use series::SeriesAnalysis;
pub use step::StepStats;
pub use trials::{TrialChoice, TrialResult, TrialStatus, TrialsAnalysis};

use crate::host::{Host, Mount};
use crate::run::Run;

#[derive(Clone, Debug)]
pub struct Analysis {
    pub host: Host,
    /// The NFS mount that was read or watched.
    pub mount: Option<Mount>,
    pub series: Vec<SeriesAnalysis>,
    /// Which series the top-level diagnosis is from.
    pub lead: Option<usize>,
    pub diagnosis: Diagnosis,
    pub trials: Option<TrialsAnalysis>,
    pub job: Option<job::JobAnalysis>,
}

impl Analysis {
    pub fn lead_series(&self) -> Option<&SeriesAnalysis> {
        self.series.get(self.lead?)
    }
}

pub fn analyse(run: &Run) -> Analysis {
    let host = Host::parse(&run.host);
    let mount = host.mount_of(&run.target).cloned();
    let job = run.watch.as_ref().map(|watch| job::analyse(run, watch, &host, mount.as_ref()));
    let diagnosis = job.as_ref().map(|job| job.diagnosis.clone()).unwrap_or_default();
    Analysis { host, mount, series: Vec::new(), lead: None, diagnosis, trials: None, job }
}
