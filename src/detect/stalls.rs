//! A mount whose requests wait, and get no reply.

use super::thresholds::{FEWEST_TO_COMPARE, SILENT_SHARE};
use crate::observe::{Interval, Span, Timeline};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stall {
    /// Requests were still waiting at the end, after so many seconds.
    Lasting(f64),
    /// The last requests gave up, as they do on a soft mount.
    TimingOut,
    /// It is over, and most requests gave up in it.
    TimedOut,
    /// It is over, and took most of the time that the job waited, or made it fail for a part of that time.
    MuchOfTheWait,
}

/// A stall that outweighs all else in the watch. `total` is the sum of its spans.
pub fn outweighing(timeline: &Timeline, total: &Interval) -> Option<Stall> {
    let last = timeline.stalls().last()?;
    let last_answer = timeline.spans.iter().rev().find_map(Span::was_answered);
    let is_silent = timeline.spans.last()?.was_answered().is_none();
    let least_share = if timeline.stalls().any(|stall| stall.timed_out) { 0.1 } else { 0.5 };
    let stalls = [
        (Stall::TimingOut, last_answer == Some(false)),
        (Stall::Lasting(last.seconds), is_silent && last.end_seconds() > timeline.elapsed_seconds() - 1e-3),
        (Stall::TimedOut, total.has_timed_out()),
        (Stall::MuchOfTheWait, timeline.stalled_seconds() > least_share * total.busy_seconds()),
    ];
    stalls.into_iter().find_map(|(stall, is_there)| is_there.then_some(stall))
}

/// The samples that found requests in a silence too short for a pause, and all that found any waiting.
pub fn short_silences(timeline: &Timeline) -> Option<(u64, u64)> {
    let sum = |count: fn(&Span) -> u64| timeline.spans.iter().map(count).fold(0, u64::saturating_add);
    let (silent, all) = (sum(|span| span.long_waits_seen), sum(|span| span.waits_seen));
    (silent >= FEWEST_TO_COMPARE && silent as f64 >= SILENT_SHARE * all as f64).then_some((silent, all))
}
