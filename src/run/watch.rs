//! A watched job, as it was observed.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Imported, JobCommand, Kind, Operation, Pause, Run, Sample};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    pub interval_ms: u64,
    /// `None` where the watch ran beside a job that it had not started.
    pub command: Option<JobCommand>,
    pub eviction: Option<Eviction>,
    /// In time order. A long watch keeps only some: the counters run on, so that no total is lost.
    pub frames: Vec<Frame>,
    /// Only where frames were dropped, which would hide them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pauses: Option<Vec<Pause>>,
    /// Where no mount was named, the other mount points that had work as well.
    pub other_busy_mounts: Vec<String>,
    pub baseline: Option<Baseline>,
    /// `None` where nfstune took the samples itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imported: Option<Imported>,
}

/// What `--evict` asked the kernel to drop from the page cache before the watch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Eviction {
    pub files: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// Its `mountstats` is empty while nothing is mounted there.
    pub sample: Sample,
    /// For how long requests had then waited without any reply.
    pub silent_us: u64,
    pub tally: Tally,
}

/// Running totals over every sample since the watch began, those that were not kept included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// Time in which the mount had work.
    pub active_us: u64,
    /// Time in which requests waited, and the server answered none.
    pub stalled_us: u64,
    pub longest_stall_us: u64,
    /// Times that the counters started again.
    pub remounts: u64,
    /// The samples that found requests waiting, and those that found them in a silence too short for a pause.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub waits_seen: u64,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub long_waits_seen: u64,
    pub requests: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// Time for which `nvidia-smi` gave readings.
    pub gpu_watched_us: u64,
    /// That time, weighted by the GPUs' mean utilisation.
    pub gpu_busy_us: u64,
    /// That time, weighted by the GPUs' idle share while a request was outstanding.
    pub gpu_starved_us: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// The earlier run that `--baseline` named.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Baseline {
    Run {
        /// Whether it watched the same command line.
        same_command: bool,
        run: Box<Run>,
    },
    /// Format 1 kept only what its release derived.
    Figures(BaselineFigures),
}

impl Baseline {
    /// Keeps what `run` measured, for a watch of `command`. Its configuration files and its own baseline are left out.
    pub fn of(mut run: Run, command: &JobCommand) -> Self {
        let earlier = run.watch.as_mut().and_then(|watch| {
            watch.baseline = None;
            watch.command.take()
        });
        let private_mounts =
            run.trials.iter_mut().flat_map(|trials| &mut trials.visits).filter_map(|trial| trial.private.as_mut());
        for (host, target) in
            private_mounts.map(|(host, target)| (host, target)).chain([(&mut run.host, &mut run.target)])
        {
            let is_the_kernel_s =
                |path: &String| path.starts_with("/proc/") || path.starts_with("/sys/") || !path.starts_with('/');
            host.files.retain(|path, _| is_the_kernel_s(path));
            host.links.retain(|path, _| is_the_kernel_s(path));
            (host.unread, host.private, target.files) = Default::default();
        }
        run.command_line.clear();
        Self::Run { same_command: earlier.is_some_and(|earlier| earlier.is_same_as(command)), run: Box::new(run) }
    }
}

/// What a comparison needs of a baseline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaselineFigures {
    pub kind: Kind,
    pub started_at: Timestamp,
    pub same_command: bool,
    /// Format 1 did not record it.
    #[serde(skip)]
    pub server: Option<BaselineServer>,
    /// One for each series of a sweep, or for each steady load of a watch.
    pub curves: Vec<BaselineCurve>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BaselineServer {
    pub name: String,
    pub address: Option<std::net::IpAddr>,
    pub port: Option<u16>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BaselineCurve {
    pub operation: Operation,
    pub request_bytes: f64,
    /// At rising load.
    pub points: Vec<LoadPoint>,
    /// The least number of requests in flight that reached a sweep's plateau.
    pub sufficient_depth: Option<f64>,
    /// Whether a gate in the client made that plateau.
    pub gated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LoadPoint {
    pub on_wire: f64,
    pub queued: f64,
    pub requests_per_second: f64,
    pub bytes_per_second: f64,
    pub seconds: f64,
}
