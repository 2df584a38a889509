//! The time between two samples of a watch, across a remount too.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::flow::{Flow, mean_ms};
use super::interval::Interval;
use crate::host::MountStats;
use crate::run::{Frame, Operation, Sample};
use crate::statistics::ratio;

/// Requests that wait this long without any reply are a stall. One slow COMMIT seldom takes longer.
///
/// A saved run's tally counts by it, so it stands here and not among the detectors' thresholds.
pub const STALL_US: u64 = 5_000_000;
/// No client has this many requests in flight: the counters have wrapped.
const IMPOSSIBLE_DEPTH: f64 = 1e8;

#[derive(Clone, Debug, Default)]
pub struct Span {
    pub started_at: Timestamp,
    pub start_seconds: f64,
    pub seconds: f64,
    pub state: MountState,
    /// `None` where the counters cannot tell.
    pub interval: Option<Interval>,
    /// Whether the mount had other options than at the end of the watch.
    pub has_earlier_options: bool,
    /// Whether its requests sat out a pause, so that their times say nothing about a limit.
    pub sat_out_a_pause: bool,
    /// Its time in pauses, in those that are stalls, and in one that a later span ends.
    pub paused_seconds: f64,
    pub stalled_seconds: f64,
    pub unbooked_seconds: f64,
    /// The mean over all the spans that its pause touches.
    pub spread: Option<Flow>,
    /// The time in which the mount had work.
    pub active_seconds: f64,
    /// For how long requests had waited without any reply, at its end.
    pub silent_us: u64,
    /// Its samples that found requests waiting, and those that found them in a short silence.
    pub waits_seen: u64,
    pub long_waits_seen: u64,
    pub gpu_busy_share: Option<f64>,
}

/// The time between two samples. Rates and depths are means over the whole of it.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct TimelinePoint {
    /// From the start of the watch.
    pub start_seconds: f64,
    pub seconds: f64,
    pub state: MountState,
    #[schemars(with = "Option<f64>")]
    pub read_bytes_per_second: f64,
    #[schemars(with = "Option<f64>")]
    pub write_bytes_per_second: f64,
    #[schemars(with = "Option<f64>")]
    pub reads_per_second: f64,
    #[schemars(with = "Option<f64>")]
    pub writes_per_second: f64,
    #[schemars(with = "Option<f64>")]
    pub metadata_per_second: f64,
    pub on_wire: Option<f64>,
    pub queued: Option<f64>,
    pub rtt_ms: Option<f64>,
    /// The GPUs' mean utilisation, from 0 to 1.
    pub gpu_busy_share: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MountState {
    #[default]
    Idle,
    Active,
    /// Requests waited, and the server answered none.
    Stalled,
    /// The counters started again.
    Remounted,
    Unmounted,
}

impl TimelinePoint {
    pub fn end_seconds(&self) -> f64 {
        self.start_seconds + self.seconds
    }
}

/// A COMMIT is timed apart, unless nothing else ended.
fn rtt_ms(interval: &Interval) -> Option<f64> {
    let rows = [Operation::ALL.map(|operation| interval.carriers(operation)).into_iter().sum(), interval.all()];
    rows.iter().find_map(|row| mean_ms(row.rtt_ms, row))
}

pub fn seconds(us: u64) -> f64 {
    us as f64 / 1e6
}

/// What the counters did between two samples, and whether they started again. A sample has none while nothing is mounted.
pub fn counted(
    (before, old): (&Sample, Option<&MountStats>),
    (after, new): (&Sample, Option<&MountStats>),
) -> (Option<Interval>, bool) {
    let Some(new) = new else { return (None, false) };
    let is_possible = |interval: &Interval| {
        let all = Flow::of(interval.total(|_| true), interval.seconds);
        all.in_flight() + all.finishing <= IMPOSSIBLE_DEPTH
    };
    let same_mount = old.filter(|old| old.export == new.export);
    if let Some(interval) =
        same_mount.and_then(|old| Interval::between((before, old), (after, new))).filter(is_possible)
    {
        return (Some(interval), false);
    }
    let mut whole_life = Interval::since_mounting(new).on_node(before, after);
    // Connections that it shares are older than the mount, and tell nothing.
    let own_sends = whole_life.total(|_| true).transmissions;
    if whole_life.over_connections(|xprt| Some(xprt.sends)).unwrap_or(0) / 2 > own_sends.saturating_add(20) {
        whole_life
            .connections
            .iter_mut()
            .for_each(|each| each.moved = each.moved.since(&each.moved).unwrap_or_default());
    }
    let is_new = new.age_seconds.is_some_and(|age| age as f64 <= whole_life.seconds + 1.0);
    (Some(whole_life).filter(|interval| is_new && is_possible(interval)), true)
}

impl Span {
    pub(super) fn between(before: &Frame, after: &Frame, counted: (Option<Interval>, bool), start_us: u64) -> Self {
        let (interval, has_restarted) = counted;
        let grown = |count: fn(&Frame) -> u64| count(after).saturating_sub(count(before));
        let length_us = grown(|frame| frame.sample.monotonic_us);
        let (active_us, stalled_us) = (grown(|frame| frame.tally.active_us), grown(|frame| frame.tally.stalled_us));
        let has_timed_out = interval.as_ref().and_then(Interval::was_answered) == Some(false);
        let state = match () {
            () if stalled_us > 0 || has_timed_out => MountState::Stalled,
            () if after.sample.mountstats.is_empty() => MountState::Unmounted,
            () if has_restarted || grown(|frame| frame.tally.remounts) > 0 => MountState::Remounted,
            () if active_us > 0 => MountState::Active,
            () => MountState::Idle,
        };
        let gpu_us = |count: fn(&Frame) -> u64| grown(count) as f64;
        Self {
            started_at: before.sample.at,
            start_seconds: seconds(before.sample.monotonic_us.saturating_sub(start_us)),
            seconds: seconds(length_us),
            state,
            interval,
            sat_out_a_pause: has_timed_out,
            active_seconds: seconds(active_us.min(length_us)),
            silent_us: after.silent_us,
            waits_seen: grown(|frame| frame.tally.waits_seen),
            long_waits_seen: grown(|frame| frame.tally.long_waits_seen),
            gpu_busy_share: ratio(gpu_us(|frame| frame.tally.gpu_busy_us), gpu_us(|frame| frame.tally.gpu_watched_us)),
            ..Self::default()
        }
    }

    pub fn end_seconds(&self) -> f64 {
        self.start_seconds + self.seconds
    }

    /// `None` where no request of a job ended in it.
    pub fn work(&self) -> Option<&Interval> {
        self.interval.as_ref().filter(|interval| interval.all().ops > 0)
    }

    /// `None` where no request ended.
    pub fn was_answered(&self) -> Option<bool> {
        self.interval.as_ref().map_or(Some(true), Interval::was_answered)
    }

    pub fn point(&self) -> TimelinePoint {
        let whole = self.interval.as_ref().filter(|_| self.state != MountState::Stalled || self.work().is_some());
        let bytes = |operation| whole.map_or(0.0, |interval| interval.bytes_per_second(operation));
        let requests = |operation| whole.map_or(0.0, |interval| interval.flow(operation).requests_per_second);
        let flow = whole.map(|interval| Flow::of(interval.all(), interval.seconds));
        let depths = self.spread.or(flow.filter(|_| !self.sat_out_a_pause));
        TimelinePoint {
            start_seconds: self.start_seconds,
            seconds: self.seconds,
            state: self.state,
            read_bytes_per_second: bytes(Operation::Read),
            write_bytes_per_second: bytes(Operation::Write),
            reads_per_second: requests(Operation::Read),
            writes_per_second: requests(Operation::Write),
            metadata_per_second: requests(Operation::Metadata),
            on_wire: depths.map(|flow| flow.on_wire),
            queued: depths.map(|flow| flow.queued),
            rtt_ms: whole.and_then(rtt_ms),
            gpu_busy_share: self.gpu_busy_share,
        }
    }
}
