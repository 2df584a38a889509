//! Two runs side by side: what changed, and whether that is more than noise.

mod likeness;
mod noise;
mod settings;
mod setup;
mod side;
mod workloads;

use schemars::JsonSchema;
use serde::Serialize;

pub use noise::Shift;
pub use settings::SettingChange;
pub use setup::{Aspect, Setup, without_repeats};
pub use side::Side;
pub use workloads::{Figures, WorkloadChange};

use self::noise::ratio;
use crate::diagnosis::Limit;
use crate::run::Kind;

/// A command's time must change by this factor to speak against its throughput.
const OTHER_WORK: f64 = 1.5;

/// The result of `compare A B`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Comparison {
    /// A.
    pub before: RunSummary,
    /// B.
    pub after: RunSummary,
    /// B's peak throughput over A's; `null` where either has none.
    pub throughput_ratio: Option<f64>,
    /// The largest change that noise would explain, as a share: 0.05 is 5%.
    pub noise: Option<f64>,
    pub throughput: Shift,
    /// Only those that differ.
    pub settings: Vec<SettingChange>,
    /// Each series that both sweeps ran, or each kind of request that both jobs made.
    pub workloads: Vec<WorkloadChange>,
    /// How the runs are not alike.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunSummary {
    pub file: String,
    pub kind: Kind,
    pub host: Option<String>,
    pub path: String,
    /// UTC, in RFC 3339.
    /// `null` for another tool's samples that have no date.
    pub started_at: Option<String>,
    pub limit: Limit,
    pub summary: String,
    pub peak_bytes_per_second: Option<f64>,
    pub ceiling: Option<u32>,
    pub knee: Option<f64>,
    /// How long a watched command took.
    pub command_seconds: Option<f64>,
    /// Times that the server stopped answering, and their total.
    pub pauses: usize,
    pub paused_seconds: f64,
}

impl RunSummary {
    fn of(Side { file, run, analysis }: Side) -> Self {
        let diagnosis = &analysis.diagnosis;
        Self {
            file: file.into(),
            kind: run.kind,
            host: analysis.host.hostname.clone(),
            path: run.target.path.clone(),
            started_at: run.is_dated().then(|| format!("{:.0}", run.started_at)),
            limit: diagnosis.limit,
            summary: diagnosis.summary.clone(),
            peak_bytes_per_second: diagnosis.peak_bytes_per_second,
            ceiling: diagnosis.ceiling.map(|ceiling| ceiling.value),
            knee: diagnosis.knee.map(|knee| knee.value),
            command_seconds: analysis.job.as_ref().filter(|job| job.command.is_some()).map(|job| job.elapsed_seconds),
            pauses: analysis.pauses.len(),
            paused_seconds: analysis.pauses.iter().fold(0.0, |sum, pause| sum + pause.seconds),
        }
    }
}

impl Comparison {
    /// The load that both verdicts are about, which `throughput` judges.
    pub fn deciding(&self) -> Option<&WorkloadChange> {
        deciding(&self.workloads)
    }
}

fn deciding(workloads: &[WorkloadChange]) -> Option<&WorkloadChange> {
    workloads.iter().find(|workload| workload.decides)
}

pub fn compare(a: Side, b: Side) -> Comparison {
    let (before, after) = (RunSummary::of(a), RunSummary::of(b));
    let workloads = workloads::in_both(a.analysis, b.analysis);
    // Without one workload behind both verdicts, the ratio says nothing about the change.
    let deciding = deciding(&workloads);
    let throughput_ratio = ratio(before.peak_bytes_per_second, after.peak_bytes_per_second);
    let noise = deciding.and_then(|workload| workload.noise);
    let mut throughput = deciding.map_or(Shift::Unknown, |workload| workload.throughput);
    let mut warnings = likeness::warnings(a, b);
    // A job that a cache spares most of its requests ends sooner, at a lower rate.
    let speed = Shift::of(ratio(after.command_seconds, before.command_seconds), Some(OTHER_WORK - 1.0));
    if matches!((throughput, speed), (Shift::Higher, Shift::Lower) | (Shift::Lower, Shift::Higher)) {
        throughput = Shift::Unknown;
        warnings.push("The job with less throughput ended sooner, so the two did not ask for the same work.".into());
    }
    Comparison {
        throughput_ratio,
        noise,
        throughput,
        settings: settings::changed(a.analysis, b.analysis),
        warnings,
        before,
        after,
        workloads,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnosis::analyse;
    use crate::diagnosis::job::testing::{Simulated, calls, reads};
    use crate::run::JobCommand;

    #[test]
    fn a_job_that_slows_down_is_not_judged_by_its_fast_start() {
        let steady = Simulated::new("vers=3").run(40, &[reads(8.0, 10.0)]).saved();
        let slowed = Simulated::new("vers=3").run(10, &[reads(8.0, 10.0)]).run(30, &[reads(8.0, 80.0)]).saved();
        let (a, b) = (analyse(&steady), analyse(&slowed));
        let comparison =
            compare(Side { file: "a", run: &steady, analysis: &a }, Side { file: "b", run: &slowed, analysis: &b });
        let share = b.bytes_per_second().unwrap() / a.bytes_per_second().unwrap();
        assert!(comparison.throughput == Shift::Lower && (0.3..0.4).contains(&share), "{comparison:?}");
    }

    #[test]
    fn a_job_that_ends_sooner_with_fewer_calls_is_not_called_slower() {
        let job = |seconds, on_wire| {
            let mut run = Simulated::new("vers=3").run(seconds, &[calls("GETATTR", on_wire, 1.0)]).saved();
            run.watch.as_mut().unwrap().command = Some(JobCommand { exit_code: Some(0), ..JobCommand::default() });
            (analyse(&run), run)
        };
        let (analysis, run) = job(20, 0.9);
        for (seconds, expected) in [(4, Shift::Unknown), (40, Shift::Lower)] {
            let later = job(seconds, 0.45);
            let b = Side { file: "b", run: &later.1, analysis: &later.0 };
            assert_eq!(compare(Side { file: "a", run: &run, analysis: &analysis }, b).throughput, expected);
        }
    }
}
