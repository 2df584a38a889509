//! One run of a case, and the rates that it gives for a claim.

use std::net::IpAddr;

use crate::advice::adviser::Assessment;
use crate::diagnosis::job::BaselineMismatch;
use crate::diagnosis::{Cause, Diagnosis, Limit, SeriesAnalysis, Side, baseline_figures};
use crate::fleet::Role;
use crate::host::MountStats;
use crate::run::Operation;
use crate::statistics::{alike, largest};

/// From this share of another run's rate on, a run got as much.
pub const MET_SHARE: f64 = 0.9;
/// Requests within this factor of one size can get the same throughput.
const LIKE_SIZE: f64 = 1.5;

#[derive(Clone, Debug)]
pub struct Exhibit {
    pub role: Role,
    /// `None` where it has no name, or none that may be shown.
    pub file: Option<String>,
    pub assessment: Assessment,
}

#[derive(Clone, Copy, Debug)]
pub struct Rate<'a> {
    pub bytes_per_second: f64,
    pub source: RateSource<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum RateSource<'a> {
    /// `--target`, divided among so many clients.
    Target(u32),
    /// What a watch's own baseline got at the job's load.
    BaselineAtLikeLoad,
    BaselinePeak,
    Run(&'a Exhibit),
    /// A series of a sweep, other than the one that its verdict is about.
    Series(&'a Exhibit, &'a SeriesAnalysis),
    FleetTotal,
    /// That of a fleet's slowest straggler, and of its typical node.
    Straggler(&'a str),
    Peers,
}

impl Exhibit {
    pub fn diagnosis(&self) -> &Diagnosis {
        &self.assessment.analysis.diagnosis
    }

    pub fn rate(&self) -> Option<Rate<'_>> {
        rate(self.assessment.analysis.bytes_per_second(), RateSource::Run(self))
    }

    pub fn host(&self) -> Option<&str> {
        self.assessment.analysis.host.hostname.as_deref()
    }

    pub fn mount(&self) -> Option<&MountStats> {
        self.assessment.analysis.mount.as_ref().map(|mount| &mount.stats)
    }

    pub fn server_address(&self) -> Option<IpAddr> {
        Some(self.mount()?.server_address()?.to_canonical())
    }

    /// One name may have many addresses, and one address many names.
    pub fn has_the_server_of(&self, other: &Self) -> bool {
        let has_its_name = self.mount().map(MountStats::server_name) == other.mount().map(MountStats::server_name);
        has_its_name || self.server_address().is_some_and(|own| other.server_address() == Some(own))
    }

    /// Whether it saw something go wrong, which a sweep at another time does not undo.
    pub fn shows_a_fault(&self) -> bool {
        use Cause::{Errors, Loss, Pauses, Refusals, SlowConnection, StableStorage, Stalled, StuckConnection};
        let faults = [Errors, Loss, Pauses, Refusals, SlowConnection, StableStorage, Stalled, StuckConnection];
        let diagnosis = self.diagnosis();
        diagnosis.limit == Limit::StateRecovery || diagnosis.cause.is_some_and(|cause| faults.contains(&cause))
    }

    /// Whether this is a sweep that met a limit, so that its peak is all that the mount gave.
    pub fn found_a_limit(&self) -> bool {
        self.diagnosis().side() != Side::Neither && self.diagnosis().is_sound()
    }

    /// What this sweep shows that the job could have got. `None` where its requests are unlike the job's.
    pub fn rate_for<'a>(&'a self, job: &Self) -> Option<Rate<'a>> {
        let suits = |diagnosis: &Diagnosis| diagnosis.request_bytes.is_some_and(|bytes| job.could_make(bytes));
        if suits(self.diagnosis()) {
            return self.rate();
        }
        let mut direct = self.assessment.analysis.series.iter().filter(|series| series.pattern.is_direct());
        let like = direct.find(|series| suits(&series.diagnosis))?;
        rate(like.diagnosis.peak_bytes_per_second, RateSource::Series(self, like))
    }

    /// Larger requests get more from any server, so they set the mark only for a job that holds itself back.
    fn could_make(&self, request_bytes: f64) -> bool {
        let diagnosis = self.diagnosis();
        let holds_itself_back =
            matches!(diagnosis.limit, Limit::Application | Limit::ReadAhead | Limit::MountOption | Limit::Writeback);
        let suits = |own: f64| alike(own, request_bytes, LIKE_SIZE) || holds_itself_back && request_bytes > own;
        diagnosis.request_bytes.is_some_and(suits)
    }

    /// `--target`: all of it, or one node's part.
    pub fn target(&self, is_for_all: bool) -> Option<Rate<'static>> {
        let flags = &self.assessment.run.advice_flags;
        let clients = flags.clients.filter(|_| !is_for_all).unwrap_or(1).max(1);
        let bytes_per_second = flags.target_bytes_per_second? / f64::from(clients);
        Some(Rate { bytes_per_second, source: RateSource::Target(clients) })
    }

    /// From the run that this watch was given as `--baseline`, unless that is `sweep`, which can speak for itself.
    pub fn baseline_rate(&self, sweep: Option<&Self>) -> Option<Rate<'static>> {
        let Assessment { run, analysis, .. } = &self.assessment;
        let operation = Some(analysis.diagnosis.operation).filter(|operation| *operation != Operation::Metadata)?;
        let comparison = analysis.job.as_ref()?.baseline.as_ref()?;
        let figures = baseline_figures(run.watch.as_ref()?.baseline.as_ref()?)?;
        let is_the_sweep = sweep.is_some_and(|sweep| sweep.assessment.run.started_at == figures.started_at);
        if is_the_sweep || comparison.mismatch == Some(BaselineMismatch::Server) {
            return None;
        }
        let compared = comparison.operations.iter().find(|found| found.operation == operation);
        let has_fallen = compared.filter(|found| found.throughput_ratio().is_some_and(|share| share < MET_SHARE));
        if let Some(found) = has_fallen {
            return Some(Rate { bytes_per_second: found.baseline_throughput, source: RateSource::BaselineAtLikeLoad });
        }
        let curves =
            figures.curves.iter().filter(|curve| curve.operation == operation && self.could_make(curve.request_bytes));
        let peak = largest(curves.flat_map(|curve| &curve.points).map(|point| point.bytes_per_second))?;
        Some(Rate { bytes_per_second: peak, source: RateSource::BaselinePeak })
    }
}

fn rate(bytes_per_second: Option<f64>, source: RateSource) -> Option<Rate> {
    Some(Rate { bytes_per_second: bytes_per_second.filter(|rate| *rate > 0.0)?, source })
}
