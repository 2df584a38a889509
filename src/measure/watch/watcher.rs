//! The sampling loop, from the first sample to the end of the job or of the time.

use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::gpu::Gpus;
use super::locate::Locator;
use super::own_writes::OwnWrites;
use super::watched_mounts::WatchedMounts;
use crate::diagnosis::job::LiveStatus;
use crate::host::Source;
use crate::measure::halt::Halt;
use crate::measure::job::Job;
use crate::measure::process::{Worker, absolute};
use crate::measure::protocol::{Reply, Request};
use crate::measure::signals::Signals;
use crate::run::{Baseline, BaselineFigures, Eviction, JobCommand, Kind, Outcome, Run, Watch};

/// How often to look, while it is in doubt whether the mount has stalled.
const PROBE_INTERVAL: Duration = Duration::from_millis(250);

/// What to watch, and for how long.
#[derive(Clone, Debug)]
pub struct Order {
    pub source: Source,
    /// `None` means the mount that has most to do.
    pub mount: Option<PathBuf>,
    pub interval: Duration,
    pub duration: Option<Duration>,
    /// Files and folders to drop from the page cache first.
    pub evict: Vec<PathBuf>,
    /// Empty beside a job that is already running.
    pub command: Vec<OsString>,
    /// Whether the command's standard output goes to standard error.
    pub keep_stdout_clear: bool,
    pub gpus: bool,
    /// Whether all mounts that have work are wanted where none is named, and not only the busiest.
    pub every_busy_mount: bool,
}

pub struct Watcher {
    order: Order,
    mounts: WatchedMounts,
    eviction: Option<Eviction>,
    gpus: Option<Gpus>,
    deadline: Option<Instant>,
    next_sample: Instant,
    /// With a command, the signals are its own, and only its end ends the watch.
    job: Option<Job>,
    signals: Rc<Signals>,
    halt: Option<Halt>,
    has_ended: bool,
}

impl Watcher {
    /// Takes the first sample, and starts the command after all that can fail. No other thread may be running.
    ///
    /// `outputs` are the files that the caller will keep writing.
    pub fn start(order: Order, outputs: &[PathBuf], note: &mut dyn FnMut(&str)) -> Result<Self, Halt> {
        let signals = Signals::new()?;
        let place = order.mount.as_ref().map(|path| Locator::new(&order.source, &signals).place_of(path, note));
        let place = place.transpose()?;
        let own_writes = OwnWrites::to(outputs, &signals)?;
        let first_sample =
            || WatchedMounts::new(order.source.clone(), place.clone(), order.every_busy_mount, own_writes.clone());
        let (mut mounts, mut eviction) = (first_sample()?, None);
        if !order.evict.is_empty() {
            eviction = Some(evict(&order.evict, &signals)?);
            mounts = first_sample()?;
        }
        signals.check()?;
        let (now, has_command) = (Instant::now(), !order.command.is_empty());
        Ok(Self {
            job: has_command.then(|| Job::start(order.command.clone(), order.keep_stdout_clear)).transpose()?,
            gpus: order.gpus.then(|| Gpus::watch(order.interval, has_command)),
            deadline: order.duration.and_then(|duration| now.checked_add(duration)),
            next_sample: now + order.interval,
            halt: None,
            has_ended: false,
            mounts,
            eviction,
            signals,
            order,
        })
    }

    /// Waits for the next sample, and takes it. Returns false once the last one has been taken.
    pub fn advance(&mut self) -> bool {
        if self.has_ended {
            return false;
        }
        // A last interval of next to nothing would hold only noise.
        let slack = self.order.interval / 4;
        let due = self.deadline.filter(|deadline| *deadline <= self.next_sample + slack).unwrap_or(self.next_sample);
        let is_over = self.sample_after(due.saturating_duration_since(Instant::now()));
        self.next_sample = (self.next_sample + self.order.interval).max(Instant::now() + slack);
        if is_over {
            self.end();
        }
        true
    }

    /// Stays until waiting requests are answered or have become a stall, so that a short watch tells which.
    fn end(&mut self) {
        while self.mounts.busiest().recorder.is_in_doubt() && self.halt().is_none() {
            self.sample_after(PROBE_INTERVAL);
        }
        self.mounts.look_again();
        (self.gpus, self.has_ended) = (None, true);
    }

    /// The end of the command, or a signal to nfstune, cuts the wait short. Returns whether the watch should end.
    fn sample_after(&mut self, time: Duration) -> bool {
        match self.job.as_mut().filter(|job| job.ended.is_none()) {
            Some(job) => job.wait(time),
            None => self.halt = self.signals.sleep(time).err(),
        }
        let has_ended = self.job.as_ref().map_or(self.halt.is_some(), |job| job.ended.is_some());
        let is_over = has_ended || self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        self.mounts.sample(self.gpus.as_ref().and_then(Gpus::busy_share), is_over);
        is_over
    }

    fn halt(&self) -> Option<&Halt> {
        self.job.as_ref().and_then(|job| job.halt.as_ref()).or(self.halt.as_ref())
    }

    pub fn own_writes(&self) -> OwnWrites {
        self.mounts.own_writes.clone()
    }

    pub fn is_stalled(&self) -> bool {
        self.mounts.busiest().recorder.is_stalled()
    }

    pub fn is_command_running(&self) -> bool {
        self.job.as_ref().is_some_and(|job| job.ended.is_none())
    }

    /// Waits for the command however long it takes, since a scheduler ends what nfstune leaves behind. Returns its status.
    pub fn wait_for_command(&mut self) -> Option<u8> {
        let job = self.job.as_mut()?;
        job.wait(Duration::MAX);
        job.ended.as_ref().map(|ended| ended.status)
    }

    /// `None` until something is mounted there.
    pub fn status(&self, baseline: Option<&BaselineFigures>) -> Option<LiveStatus> {
        self.mounts.busiest().status(baseline)
    }

    /// Of every mount under watch, by mount point.
    pub fn statuses(&self, baseline: Option<&BaselineFigures>) -> Vec<LiveStatus> {
        let mut statuses: Vec<_> = self.mounts.all().iter().filter_map(|watched| watched.status(baseline)).collect();
        statuses.sort_by(|a, b| a.mount_point.cmp(&b.mount_point));
        statuses
    }

    /// All that has been observed so far. Fails where the command could not be run.
    pub fn run(&self, baseline: Option<Baseline>) -> Result<Run> {
        let watched = self.mounts.busiest();
        let frames = watched.recorder.frames();
        let mut target = watched.target();
        target.path = self.order.mount.as_ref().map_or(target.path, |path| path.display().to_string());
        let command = match self.job.as_ref().map(|job| &job.ended) {
            None => None,
            Some(None) => Some(JobCommand::of(&self.order.command)),
            Some(Some(ended)) => Some(ended.record.as_ref().map_err(|error| anyhow!("{error:#}"))?.clone()),
        };
        let (outcome, failure) = self.outcome(command.as_ref().and_then(JobCommand::status));
        let watch = Watch {
            interval_ms: self.order.interval.as_millis() as u64,
            command,
            eviction: self.eviction,
            frames: frames.to_vec(),
            pauses: watched.recorder.pauses(),
            other_busy_mounts: self.mounts.other_busy_mounts(),
            baseline,
            imported: None,
        };
        let begun = Run::begin(Kind::Watch, watched.view.snapshot.clone(), target, frames[0].sample.at);
        Ok(Run { ended_at: watched.recorder.latest().sample.at, outcome, failure, watch: Some(watch), ..begun })
    }

    fn outcome(&self, status: Option<i32>) -> (Outcome, Option<String>) {
        match (self.halt(), status) {
            _ if self.is_stalled() => {
                (Outcome::Stalled, Some("the mount is stalled: its requests get no reply".into()))
            }
            _ if !self.has_ended => (Outcome::Interrupted, Some("saved while the watch was still running".into())),
            (_, Some(0)) | (None, None) => (Outcome::Complete, None),
            (Some(halt), _) => (halt.outcome(), None),
            (None, Some(status)) => (Outcome::Failed, Some(format!("the command failed with status {status}"))),
        }
    }
}

fn evict(paths: &[PathBuf], signals: &Rc<Signals>) -> Result<Eviction, Halt> {
    let paths = paths.iter().map(|path| absolute(path)).collect::<Result<_>>()?;
    match Worker::spawn(signals)?.ask(&Request::Evict { paths }, "a lookup for --evict")? {
        Reply::Evicted(eviction) => Ok(eviction),
        _ => Err(Halt::out_of_turn()),
    }
}
