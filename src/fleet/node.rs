//! The little that is kept of each run, so that thousands fit in memory.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::settings::NodeSettings;
use crate::compare::Setup;
use crate::diagnosis::job::JobLoad;
use crate::diagnosis::{Analysis, Cause, Diagnosis, Limit, SeriesAnalysis};
use crate::host::ExportedFolder;
use crate::observe::StepStats;
use crate::run::{Outcome, Run, Sample, Workload};
use crate::statistics::{largest, smallest};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Node {
    /// The host's name, or the file's where the run has none or is redacted.
    pub host: String,
    pub file: String,
    pub mount_point: String,
    /// As it was mounted, such as `nas:/srv`; `null` where no NFS mount was there.
    pub export: Option<String>,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub outcome: Outcome,
    pub settings: NodeSettings,
    /// This node's own. Where nodes ran together, it shows this node's part of the server.
    pub diagnosis: Diagnosis,
    /// `null` unless its steps were added to the others'.
    pub share: Option<Share>,
    /// `client`, with the mount point where that has runs of several mounts.
    #[serde(skip)]
    pub name: String,
    /// `host`, with the file where several runs have that host and mount point.
    #[serde(skip)]
    pub client: String,
    #[serde(skip)]
    pub observed: Observed,
}

/// What a node got while the fleet was at its peak.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Share {
    pub bytes_per_second: f64,
    /// Of the fleet's throughput, from 0 to 1.
    pub fraction: f64,
    pub on_wire: f64,
}

/// Times are seconds since the epoch, by the node's own clock.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// That of the diagnosis; `None` for a watched job, and for a run without a step.
    pub workload: Option<Workload>,
    /// The server's address and the exported path; `None` off NFS.
    pub export: Option<(String, String)>,
    pub setup: Setup,
    /// Its own address towards the server.
    pub client_address: Option<String>,
    /// Whether the server runs on the same machine. A helper's proxy does not count.
    pub is_beside_server: bool,
    /// Whether its names mean the same as those of other runs, which stand-ins of its own do not.
    pub has_names: bool,
    /// Whether the mount is there only while something uses it, as an automount is.
    pub comes_and_goes: bool,
    pub folder: ExportedFolder,
    /// Its findings that are warnings or worse.
    pub warnings: usize,
    pub is_watch: bool,
    pub is_redacted: bool,
    /// The error that ended the run.
    pub failure: Option<String>,
    /// By their start.
    pub windows: Vec<Window>,
    /// Those of a write sweep's saves, whose `requests` are streams.
    pub saves: Vec<Window>,
    /// The load that a watched job was judged by.
    pub job: Option<JobLoad>,
    pub start_at: Option<f64>,
    /// When the run began, after any wait for `start_at`.
    pub began: f64,
    /// When the first step of any series began.
    pub first_step: Option<f64>,
    /// How far the wall clock moved against the monotonic one.
    pub clock_jump_seconds: f64,
    /// The `--clients` that the run was given.
    pub clients: Option<u32>,
    /// Equal for copies of one run.
    pub fingerprint: u64,
}

/// One step, in NFS requests.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub start: f64,
    pub end: f64,
    pub requests: f64,
    pub bytes_per_second: f64,
    pub requests_per_second: f64,
    pub on_wire: f64,
    pub queued: f64,
    pub refusals: f64,
}

impl Node {
    /// `has_names` is false for a run that was redacted on its own.
    pub fn of(file: &Path, run: &Run, analysis: &Analysis, has_names: bool) -> Self {
        let hostname = analysis.host.hostname.clone().filter(|name| has_names && !name.is_empty());
        let host = hostname.unwrap_or_else(|| file.file_stem().unwrap_or_default().to_string_lossy().into_owned());
        Self {
            name: host.clone(),
            client: host.clone(),
            host,
            file: file.display().to_string(),
            mount_point: run.target.mount_point.clone(),
            export: analysis.mount.as_ref().map(|mount| mount.stats.export.clone()),
            started_at: run.started_at,
            outcome: run.outcome,
            settings: NodeSettings::of(analysis),
            diagnosis: analysis.diagnosis.clone(),
            share: None,
            observed: Observed::of(run, analysis, has_names),
        }
    }

    /// The windows that have some time in common with that from `start` to `end`.
    pub fn windows_within(&self, start: f64, end: f64) -> &[Window] {
        let windows = &self.observed.windows;
        let later = &windows[windows.partition_point(|window| window.end <= start)..];
        &later[..later.partition_point(|window| window.start < end)]
    }

    /// From the start of the first window to the end of the last.
    pub fn span(&self) -> Option<(f64, f64)> {
        let windows = &self.observed.windows;
        Some((windows.first()?.start, windows.last()?.end))
    }

    /// Whether its verdict is about saves, in which the kernel chooses the depth.
    pub fn only_saved(&self) -> bool {
        self.observed.workload.is_some_and(Workload::is_save)
    }

    /// Whether it swept or watched anything.
    pub fn has_load(&self) -> bool {
        self.observed.workload.is_some() || self.observed.is_watch
    }

    /// Whether its own verdict puts the limit in its CPU.
    pub fn is_busy(&self) -> bool {
        self.diagnosis.limit == Limit::ClientCpu || self.diagnosis.cause == Some(Cause::BusyHost)
    }
}

impl Observed {
    fn of(run: &Run, analysis: &Analysis, has_names: bool) -> Self {
        let lead = analysis.lead_series().filter(|series| !series.visits.is_empty());
        let steps = || run.series.iter().flat_map(|series| &series.steps);
        let offset = |sample: &Sample| seconds(sample.at) - sample.monotonic_us as f64 / 1e6;
        let offsets = || steps().flat_map(|step| [offset(&step.before), offset(&step.after)]);
        let mut fingerprint = DefaultHasher::new();
        (&analysis.host.hostname, &run.target.mount_point, run.started_at, run.ended_at).hash(&mut fingerprint);
        steps().for_each(|step| (step.before.monotonic_us, step.load.total().latency_us).hash(&mut fingerprint));
        let export = analysis.mount.as_ref().map(|mount| {
            let (server, path) = mount.stats.export.split_once(":/").unwrap_or((&mount.stats.export, ""));
            (mount.stats.options.value("addr").unwrap_or(server).to_owned(), path.trim_end_matches('/').to_owned())
        });
        let windows_of = |series: Option<&SeriesAnalysis>| {
            let visits =
                series.iter().flat_map(|series| series.visits.iter().filter_map(|step| Window::of(step, series)));
            let mut windows: Vec<Window> = visits.collect();
            windows.sort_by(|a, b| a.start.total_cmp(&b.start));
            windows
        };
        let setup = Setup::of(&analysis.host, analysis.mount.as_ref());
        Self {
            workload: lead.map(SeriesAnalysis::workload),
            export,
            setup: if has_names { setup } else { setup.without_names() },
            client_address: analysis.mount.as_ref().and_then(|mount| Some(mount.client_address?.to_string())),
            is_beside_server: analysis
                .mount
                .as_ref()
                .is_some_and(|mount| mount.server_is_local && !mount.stats.traits().proxied),
            has_names,
            comes_and_goes: analysis.mount.as_ref().is_some_and(|mount| analysis.host.comes_and_goes(mount)),
            folder: analysis.mount.as_ref().map(|mount| analysis.host.exported_folder(mount)).unwrap_or_default(),
            warnings: 0,
            is_redacted: run.redacted,
            is_watch: run.watch.is_some(),
            failure: run.failure.clone(),
            windows: windows_of(lead),
            saves: windows_of(analysis.series.iter().find(|series| series.workload().is_save())),
            job: analysis.job.as_ref().and_then(|job| job.load),
            start_at: run.start_at.map(seconds),
            began: seconds(run.started_at),
            first_step: steps().next().map(|step| seconds(step.before.at)),
            clock_jump_seconds: largest(offsets()).zip(smallest(offsets())).map_or(0.0, |(most, least)| most - least),
            clients: run.advice_flags.clients,
            fingerprint: fingerprint.finish(),
        }
    }
}

impl Window {
    fn of(step: &StepStats, series: &SeriesAnalysis) -> Option<Self> {
        let start = seconds(step.started_at);
        let requests = series.load_of(step);
        (step.seconds > 0.0 && requests > 0.0 && requests.is_finite()).then(|| Self {
            start,
            end: start + step.seconds,
            requests,
            bytes_per_second: step.bytes_per_second,
            requests_per_second: step.requests_per_second.unwrap_or(step.iops * requests / f64::from(step.depth)),
            on_wire: step.on_wire.unwrap_or(requests),
            queued: step.queued.unwrap_or(0.0),
            refusals: step.refusals.unwrap_or(0) as f64,
        })
    }

    /// A window from `start` to `end`, with the sum of each figure times its window's weight.
    pub fn weighted_sum<'a>(parts: impl Iterator<Item = (&'a Self, f64)>, start: f64, end: f64) -> Self {
        parts.fold(Self { start, end, ..Self::default() }, |sum, (part, weight)| Self {
            requests: sum.requests + weight * part.requests,
            bytes_per_second: sum.bytes_per_second + weight * part.bytes_per_second,
            requests_per_second: sum.requests_per_second + weight * part.requests_per_second,
            on_wire: sum.on_wire + weight * part.on_wire,
            queued: sum.queued + weight * part.queued,
            refusals: sum.refusals + weight * part.refusals,
            ..sum
        })
    }

    pub fn seconds(&self) -> f64 {
        self.end - self.start
    }

    /// The seconds that it has in common with the time from `start` to `end`.
    pub fn overlap(&self, start: f64, end: f64) -> f64 {
        (self.end.min(end) - self.start.max(start)).max(0.0)
    }

    pub fn rtt_ms(&self) -> f64 {
        if self.requests_per_second > 0.0 { 1000.0 * self.on_wire / self.requests_per_second } else { 0.0 }
    }
}

fn seconds(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}
