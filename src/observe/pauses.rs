//! Pauses: stretches in which requests waited and none was answered, for a second or more and for many round trips.
//!
//! The samples show a pause's middle. Its two ends lie inside spans that also have replies, and are estimated. The
//! recorder uses these thresholds while a watch runs, so they stand here and not among the detectors'.

use jiff::{SignedDuration, Timestamp};

use super::flow::{Flow, mean_ms};
use super::interval::Interval;
use super::span::{MountState, STALL_US, Span, seconds};
use crate::host::OpCounters;
use crate::run::Pause;
use crate::statistics::{median, ratio};

const SHORTEST_SECONDS: f64 = 1.0;
/// A silence must last this many round trips, or leave out this many replies that were due.
const ROUND_TRIPS: f64 = 5.0;
const MISSED_REPLIES: f64 = 8.0;
/// A shorter silence counts from these milliseconds and round trips.
const SHORT_SILENCE: (f64, f64) = (120.0, 2.0);
/// The spans on each side of a pause that tell what is usual.
pub(super) const SPANS_AROUND: usize = 8;
/// The kernel tries a refused connection again every 3 s, and shows no queue in between.
pub(super) const RETRY_SECONDS: f64 = 3.5;
const MOMENT: f64 = 1e-4;

/// Whether so long a silence is a pause, for requests that usually take `rtt_ms`.
pub fn is_pause(seconds: f64, rtt_ms: f64) -> bool {
    seconds >= SHORTEST_SECONDS.max(ROUND_TRIPS * rtt_ms / 1000.0)
}

/// Whether so long a silence is too short for a pause, and yet far longer than such a request or a disk's seek takes.
pub(super) fn is_short_silence(ms: f64, rtt_ms: f64) -> bool {
    let (least_ms, round_trips) = SHORT_SILENCE;
    (least_ms.max(round_trips * rtt_ms)..1000.0 * SHORTEST_SECONDS).contains(&ms)
}

impl Pause {
    pub fn new(start: Timestamp, seconds: f64) -> Self {
        Self { start, seconds, ..Self::default() }
    }

    pub fn is_stall(&self) -> bool {
        self.timed_out || self.seconds >= seconds(STALL_US)
    }

    /// `span` ties the watch's own clock to UTC.
    fn between(start_seconds: f64, end_seconds: f64, span: &Span, timed_out: bool) -> Self {
        let start_seconds = start_seconds.max(0.0);
        let offset = SignedDuration::from_millis(((start_seconds - span.start_seconds) * 1000.0) as i64);
        let start = span.started_at.saturating_add(offset).unwrap_or(span.started_at);
        let start = Timestamp::from_millisecond(start.as_millisecond()).unwrap_or(start);
        Self { start, start_seconds, seconds: end_seconds - start_seconds, timed_out }
    }

    fn overlap_seconds(&self, span: &Span) -> f64 {
        let overlap = self.end_seconds().min(span.end_seconds()) - self.start_seconds.max(span.start_seconds);
        if overlap < MOMENT { 0.0 } else { overlap }
    }
}

/// Adds the pauses that end in these places of `spans`. One that still lasts ends in the last span.
pub(super) fn add_ending_in(pauses: &mut Vec<Pause>, spans: &[Span], places: std::ops::Range<usize>) {
    for mut pause in places.filter_map(|index| ending_in(spans, index)) {
        let joins = |last: &Pause, pause: &Pause| {
            pause.start_seconds < last.end_seconds() + if last.timed_out { RETRY_SECONDS / 2.0 } else { 0.0 }
        };
        while let Some(last) = pauses.pop_if(|last| joins(last, &pause)) {
            let first = if last.start_seconds <= pause.start_seconds { last } else { pause };
            let (seconds, timed_out) = (pause.end_seconds() - first.start_seconds, last.timed_out || pause.timed_out);
            pause = Pause { seconds, timed_out, ..first };
        }
        pauses.push(pause);
    }
}

fn ending_in(spans: &[Span], index: usize) -> Option<Pause> {
    let (span, end) = (&spans[index], spans[index].end_seconds());
    match span.was_answered() {
        Some(true) => answered_in(spans, index),
        Some(false) => {
            let ended = span.interval.as_ref()?.total(|_| true);
            let waited = (mean_ms(ended.execute_ms, &ended)? / 1000.0).max(seconds(span.silent_us));
            Some(Pause::between(end - waited, end, span, true))
        }
        None if index + 1 < spans.len() => None,
        None => {
            let quiet = quiet_end(spans).rsplit(|span| span.was_answered().is_some()).next()?;
            Some(Pause::between(waiting_since(quiet)?, end, span, false)).filter(Pause::is_stall)
        }
    }
}

/// The last spans, as far back as none has a reply.
fn quiet_end(spans: &[Span]) -> &[Span] {
    spans.rsplit(|span| span.was_answered() == Some(true)).next().unwrap_or_default()
}

/// From when requests are known to have waited, up to the end of these spans without a reply.
fn waiting_since(quiet: &[Span]) -> Option<f64> {
    let (end, mut since) = (quiet.last()?.end_seconds(), None::<f64>);
    for span in quiet.iter().rev() {
        if since.unwrap_or(end) - span.end_seconds() > RETRY_SECONDS {
            break;
        }
        let tried = |interval: &Interval| {
            interval.has_timed_out()
                || interval.has_connected()
                || interval.over_connections(|x| Some(x.sends)) > Some(0)
        };
        if span.silent_us > 0 || span.interval.as_ref().is_some_and(tried) {
            since = Some(since.unwrap_or(end).min(span.end_seconds() - seconds(span.silent_us)));
        }
    }
    since
}

/// The call that sat out a silence, and what the spans around it show of that call.
struct Waiter<'a> {
    call: &'a str,
    row: OpCounters,
    /// The spans in which half of its requests had a shorter round trip, and a lower rate.
    usual: Option<(&'a Interval, OpCounters)>,
    usual_pace: Option<(&'a Interval, OpCounters)>,
}

impl<'a> Waiter<'a> {
    fn of(call: &'a str, row: OpCounters, around: impl Iterator<Item = &'a Interval>) -> Self {
        let mut rows: Vec<_> = around.filter_map(|interval| Some((interval, *interval.calls.get(call)?))).collect();
        let mut middle = |figure: fn(&(&Interval, OpCounters)) -> f64| {
            rows.sort_by(|a, b| figure(a).total_cmp(&figure(b)));
            let mut left = rows.iter().map(|(_, row)| row.ops as f64).sum::<f64>() / 2.0;
            rows.iter().copied().find(|(_, row)| {
                left -= row.ops as f64;
                left <= 0.0
            })
        };
        let usual = middle(|(_, row)| row.rtt_ms as f64 / row.ops as f64);
        Self { call, row, usual, usual_pace: middle(|(interval, row)| row.ops as f64 / interval.seconds) }
    }

    fn usual_ms(&self, time: fn(&OpCounters) -> u64) -> f64 {
        self.usual.and_then(|(_, row)| mean_ms(time(&row), &row)).unwrap_or(0.0)
    }

    /// The time that the kernel booked beyond the usual, over all of its requests.
    fn excess_seconds(&self, time: fn(&OpCounters) -> u64) -> f64 {
        (time(&self.row) as f64 - self.row.ops as f64 * self.usual_ms(time)) / 1000.0
    }

    /// The part of a span that has too few replies; half of it where nothing tells.
    fn lacking_seconds(&self, span: &Span) -> f64 {
        let replies = |interval: &Interval| interval.total(|_| true).ops as f64;
        let due = self.usual_pace.map(|(usual, _)| replies(usual) / usual.seconds * span.seconds);
        let share = span.work().zip(due).and_then(|(work, due)| ratio(replies(work), due));
        span.seconds * (1.0 - share.unwrap_or(0.5).min(1.0))
    }
}

/// The pause that the replies in this span ended.
fn answered_in(spans: &[Span], index: usize) -> Option<Pause> {
    let (span, quiet) = (&spans[index], quiet_end(&spans[..index]));
    let silent = waiting_since(quiet).map_or(0.0, |since| span.start_seconds - since);
    let is_seen = quiet.last().is_some_and(|last| last.silent_us > 0);
    let Some(ended) = span.interval.as_ref().filter(|interval| !interval.calls.is_empty()) else {
        // Another mount got the reply, or this one went away.
        let pause = Pause::between(span.start_seconds - silent, span.start_seconds, span, false);
        return (is_seen && pause.is_stall()).then_some(pause);
    };
    let all = ended.total(|_| true);
    if !is_seen && (all.execute_ms as f64) < 500.0 * SHORTEST_SECONDS {
        return None;
    }
    let before = &spans[(index - quiet.len()).saturating_sub(SPANS_AROUND)..index - quiet.len()];
    let around = || before.iter().chain(spans[index + 1..].iter().take(SPANS_AROUND)).filter_map(Span::work);
    let waiters = ended.calls.iter().map(|(call, row)| Waiter::of(call, *row, around()));
    let excess = |waiter: &Waiter| waiter.excess_seconds(|row| row.execute_ms);
    let waiter = waiters.max_by(|a, b| excess(a).total_cmp(&excess(b)))?;

    // Each request that was out waited for the whole pause, which its booked time then shows.
    let usual_depth = waiter.usual_pace.map(|(usual, row)| Flow::of(row, usual.seconds).on_wire);
    let own_part = ratio(waiter.row.rtt_ms as f64, all.rtt_ms as f64).unwrap_or(1.0);
    let depth = ended.on_wire_at_send().map(|depth| depth * own_part).or(usual_depth);
    let waiting = depth.unwrap_or(f64::MAX).min(waiter.row.ops as f64).max(1.0);
    let on_the_wire = waiter.excess_seconds(|row| row.rtt_ms) / waiting;
    let booked = if on_the_wire < silent / 2.0 && silent > 0.0 { excess(&waiter) / waiting } else { on_the_wire };

    let first = spans[..index].iter().rfind(|first| first.start_seconds < span.start_seconds - silent - MOMENT);
    let (head, tail) = (first.map_or(0.0, |first| waiter.lacking_seconds(first)), waiter.lacking_seconds(span));
    let room = first.map_or(0.0, |first| span.start_seconds - silent - first.start_seconds) + span.seconds;
    let seconds = if silent > 0.0 {
        // The booked time, the missing replies and the middle of what is possible each err in a way of their own.
        median([booked, silent + head + tail, silent + room / 2.0])?.clamp(silent, silent + room)
    } else if let Some(quiet) = quiet.first().filter(|_| booked > 1.25 * span.seconds) {
        booked.min(span.end_seconds() - quiet.start_seconds + before.last().map_or(0.0, |last| last.seconds))
    } else {
        // No span was silent. A slow spell also lacks replies, but it slows those in its first span too.
        let (first, row) = first.and_then(|first| Some((first, first.work()?.calls.get(waiter.call)?)))?;
        let was_prompt = mean_ms(row.rtt_ms, row)? <= 1.25 * waiter.usual_ms(|row| row.rtt_ms);
        let is_sharp = was_prompt && head >= 0.2 * first.seconds && room <= 2.5 * SHORTEST_SECONDS;
        is_sharp.then(|| booked.min(head + tail))?
    };

    let gave_up = all.major_timeouts > 0 && ended.replies().is_some_and(|replies| replies < all.ops);
    let tried_to_the_end = waiting_since(&quiet[quiet.len().saturating_sub(1)..]).is_some();
    let timed_out = gave_up || tried_to_the_end && quiet.iter().rev().take(3).any(|span| span.was_answered().is_some());
    let is_booked = booked >= seconds / 2.0;
    let missed = waiter.usual_pace.map_or(0.0, |(usual, row)| row.ops as f64 / usual.seconds * seconds);
    // A COMMIT takes as long as the data before it needs, unless it had to be sent again.
    let should_be_quick = waiter.call != "COMMIT" || all.transmissions > all.ops;
    let is_long = should_be_quick && is_pause(seconds, waiter.usual_ms(|row| row.rtt_ms));
    let is_out_of_pace = is_booked && missed >= MISSED_REPLIES && seconds >= SHORTEST_SECONDS;
    let into_span = ((seconds - silent) * ratio(tail, head + tail).unwrap_or(0.5)).min(span.seconds);
    let end = span.start_seconds + into_span.max(10.0 * MOMENT);
    (timed_out || is_out_of_pace || is_long && (is_seen || is_booked))
        .then(|| Pause::between(end - seconds, end, span, timed_out))
}

/// Marks each span with its part of the pauses. The kernel books a request's time when it ends; this spreads it back.
pub(super) fn mark(spans: &mut [Span], pauses: &[Pause]) {
    for pause in pauses {
        let from = spans.partition_point(|span| span.end_seconds() < pause.start_seconds + MOMENT);
        let touched = spans[from..].iter().take_while(|span| pause.overlap_seconds(span) > 0.0).count();
        let touched = &mut spans[from..from + touched];
        let booked: OpCounters = touched.iter().filter_map(Span::work).map(Interval::all).sum();
        let spread = Flow::of(booked, touched.iter().map(|span| span.seconds).sum());
        for span in touched.iter_mut() {
            let overlap = pause.overlap_seconds(span);
            span.paused_seconds += overlap;
            span.stalled_seconds += if pause.is_stall() { overlap } else { 0.0 };
            span.spread = Some(spread).filter(|spread| spread.on_wire > 0.0);
            if pause.end_seconds() > span.end_seconds() + MOMENT {
                span.unbooked_seconds = overlap;
            } else {
                span.sat_out_a_pause |= pause.seconds.max(span.paused_seconds) > span.seconds / 20.0;
            }
        }
    }
    for span in spans {
        span.active_seconds = span.active_seconds.max(span.paused_seconds);
        span.state = match span.state {
            _ if span.stalled_seconds > span.seconds / 2.0 || span.was_answered() == Some(false) => MountState::Stalled,
            MountState::Stalled if span.stalled_seconds == 0.0 => MountState::Active,
            MountState::Idle if span.paused_seconds > 0.0 => MountState::Active,
            state => state,
        };
    }
}
