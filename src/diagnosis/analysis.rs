//! All that is derived from one run.

use super::job::{self, JobAnalysis};
use super::network::NetworkEvidence;
use super::series::SeriesAnalysis;
use super::sweep::{self, Case, diagnose};
use super::trials::TrialsAnalysis;
use super::trials::log::TrialLog;
use super::verdict::Diagnosis;
use super::without_load;
use crate::curve::ladder::Ladder;
use crate::host::{Host, Mount};
use crate::observe::{Interval, Timeline, counters};
use crate::run::{Baseline, BaselineFigures, Pause, Run, Series, Workload};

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
    pub job: Option<JobAnalysis>,
    /// Of a sweep and its trials, or of a watched job, in time order.
    pub pauses: Vec<Pause>,
    /// `None` where the path is not NFS.
    pub network: Option<NetworkEvidence>,
}

impl Analysis {
    pub fn lead_series(&self) -> Option<&SeriesAnalysis> {
        self.series.get(self.lead?)
    }

    /// What the run got: a sweep's peak, or a job's mean while it was active. A job's best stretch would flatter it.
    pub fn bytes_per_second(&self) -> Option<f64> {
        let mean = self.job.as_ref().and_then(|job| job.traffic(self.diagnosis.operation).bytes_per_second);
        self.diagnosis.peak_bytes_per_second.map(|peak| mean.unwrap_or(peak))
    }
}

pub fn analyse(run: &Run) -> Analysis {
    let host = Host::parse(&run.host);
    let mount = host.mount_of(&run.target).cloned();
    let ladders: Vec<_> = run.series.iter().map(|series| Ladder::of(series, mount.as_ref(), &host.settings)).collect();
    let case = |(ladder, series): (_, &Series)| Case { ladder, end: series.end, run };
    let cases: Vec<Case> = ladders.iter().zip(&run.series).map(case).collect();
    let lead = lead_of(&ladders);

    let mut for_lead = lead.map(|index| sweep::with_storage(diagnose(&cases[index], None), &ladders[index], &ladders));
    let mut tried = Vec::new();
    let trials = run.trials.as_ref().map(|trials| match (&mount, lead.zip(for_lead.as_mut())) {
        (Some(mount), Some((index, diagnosis))) => {
            let log = TrialLog::new(mount, &host.settings, &ladders[index]);
            tried.extend(trials.visits.iter().map(|visit| log.ladder_of(visit)));
            TrialsAnalysis::of(trials, log, mount, diagnosis)
        }
        _ => TrialsAnalysis::unavailable(trials),
    });
    let direct = for_lead.as_ref().filter(|_| ladders.iter().any(|ladder| ladder.workload.pattern.is_direct()));
    let series = cases.iter().enumerate().map(|(index, case)| {
        let own = for_lead.clone().filter(|_| lead == Some(index));
        SeriesAnalysis::of(case, own.unwrap_or_else(|| diagnose(case, direct)))
    });
    let series = series.collect();

    let timeline = run.watch.as_ref().map(Timeline::of_watch);
    let job = run.watch.as_ref().zip(timeline.as_ref()).map(|(watch, timeline)| {
        let as_sampled = || watch.frames.iter().rev().find_map(|frame| counters(&frame.sample)).unwrap_or_default();
        let mount = mount.clone().unwrap_or_else(|| Mount { stats: as_sampled(), ..Mount::default() });
        let baseline = watch.baseline.as_ref().and_then(baseline_figures);
        job::analyse(watch, timeline, &mount, &host.settings, baseline.as_ref())
    });
    let diagnosis = job.as_ref().map(|job| job.diagnosis.clone()).or(for_lead);
    let diagnosis = diagnosis.unwrap_or_else(|| without_load::diagnose(run, mount.is_some()));
    let swept = ladders.iter().flat_map(|ladder| &ladder.visits).map(|visit| &visit.interval);
    let watched = timeline.iter().flat_map(|timeline| &timeline.spans).filter_map(|span| span.interval.as_ref());
    let total: Interval = swept.chain(watched).sum();
    let network =
        mount.as_ref().map(|mount| NetworkEvidence::of(run, mount, &total, lead.map(|index| &ladders[index])));
    let pauses = timeline.map_or_else(|| swept_pauses(run, ladders.iter().chain(&tried)), |timeline| timeline.pauses);
    Analysis { host, mount, series, lead, diagnosis, trials, job, pauses, network }
}

fn swept_pauses<'a>(run: &Run, ladders: impl Iterator<Item = &'a Ladder>) -> Vec<Pause> {
    let found = ladders.flat_map(|ladder| ladder.visits.iter().flat_map(|visit| ladder.pauses_in(visit)));
    let timed =
        |pause: Pause| Pause { start_seconds: pause.start.duration_since(run.started_at).as_secs_f64(), ..pause };
    let mut pauses: Vec<Pause> = found.map(timed).collect();
    pauses.sort_by_key(|pause| pause.start);
    pauses
}

/// The series that speaks for the run: the largest direct block size, else the first.
pub fn lead_of(ladders: &[Ladder]) -> Option<usize> {
    let rank = |index: &usize| {
        let Workload { pattern, block_bytes, .. } = ladders[*index].workload;
        (!ladders[*index].visits.is_empty(), pattern.is_direct().then_some(block_bytes))
    };
    (0..ladders.len()).rev().max_by_key(rank)
}

/// What a watch is compared with; `None` where the baseline measured no NFS load.
pub fn baseline_figures(baseline: &Baseline) -> Option<BaselineFigures> {
    let (run, same_command) = match baseline {
        Baseline::Run { run, same_command } => (run, *same_command),
        Baseline::Figures(figures) => return Some(figures.clone()),
    };
    let curves: Vec<_> = match &run.watch {
        Some(watch) => job::curves_of_job(&Timeline::of_watch(watch)),
        None => analyse(run).series.iter().filter_map(SeriesAnalysis::as_baseline).collect(),
    };
    let (kind, started_at, server) =
        (run.kind, run.started_at, Host::parse(&run.host).mount_of(&run.target).map(job::server_of));
    (!curves.is_empty()).then_some(BaselineFigures { kind, started_at, same_command, server, curves })
}
