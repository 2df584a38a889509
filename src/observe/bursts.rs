//! How much of a span its requests took, so that idle time dilutes no rate.

use super::interval::Interval;
use super::span::Span;
use crate::statistics::{alike, ratio};

/// NFSv3 pauses for 5 s after a refusal.
const LONGEST_RETRY_PAUSE_SECONDS: f64 = 6.0;
/// From this depth, a mean far below what each send saw can only come from pauses between bursts.
const BURST_DEPTH: f64 = 4.0;

/// A span in which requests ended, and its interval over the time that they took.
pub type Burst<'a> = (&'a Span, Interval);

pub fn bursts(spans: &[Span]) -> Vec<Burst<'_>> {
    let mut waited_seconds = 0.0;
    let mut bursts: Vec<Burst> = Vec::new();
    for (index, span) in spans.iter().enumerate() {
        let Some(work) = span.work() else {
            // A request is booked when it ends, so the wait for it belongs to the span in which it does.
            waited_seconds = if span.silent_us > 0 || span.unbooked_seconds > 0.0 {
                waited_seconds + span.active_seconds
            } else {
                0.0
            };
            continue;
        };
        let carried = std::mem::replace(&mut waited_seconds, span.unbooked_seconds);
        let available = (span.active_seconds - span.unbooked_seconds + carried).max(span.seconds.min(1e-3));
        let ends_a_burst = work.has_drained() && index > 0 && spans[index - 1].work().is_some();
        let tail = bursts.last().filter(|_| ends_a_burst).and_then(|(_, burst)| tail_seconds(burst, work));
        let tail = tail.filter(|seconds| *seconds < available);
        let working = tail.or_else(|| working_seconds(spans, index, work, available));
        let seconds = working.filter(|_| span.paused_seconds == 0.0).unwrap_or(available);
        let just_before = |earlier: &&Span| {
            span.start_seconds - earlier.start_seconds - earlier.seconds < LONGEST_RETRY_PAUSE_SECONDS
        };
        let delays = spans[..index].iter().rev().take_while(just_before).filter_map(|earlier| earlier.work()?.delays);
        bursts.push((span, Interval { seconds, earlier_delays: delays.fold(0, u64::saturating_add), ..work.clone() }));
    }
    bursts
}

/// The time that a burst's last requests took, at its pace. They met its full load, and must not pass for a light one.
fn tail_seconds(burst: &Interval, tail: &Interval) -> Option<f64> {
    let in_flight = ratio(burst.all().execute_ms as f64 / 1000.0, burst.seconds)?;
    let requests = Some(tail.all().ops as f64).filter(|requests| *requests <= 2.0 * in_flight)?;
    ratio(requests * burst.seconds, burst.all().ops as f64)
}

/// The part of a span that its requests took, where a burst began or ended inside it. `None` where it was full.
fn working_seconds(spans: &[Span], index: usize, work: &Interval, available: f64) -> Option<f64> {
    let at_send = work.on_wire_at_send().filter(|_| work.other_mounts_share().is_none_or(|share| share < 0.2))?;
    // Little's law, turned round: the time is what it must have been for the depth that each send saw.
    let all = work.all();
    // Requests that are still out are not booked yet. If they outnumber the rest, each has been out for about half as long.
    let unbooked = Some(work.more_out_at_the_end()).filter(|out| *out > all.ops).unwrap_or(0);
    let wire_ms = all.rtt_ms as f64 * (1.0 + 0.5 * unbooked as f64 / all.ops as f64);
    let least = (wire_ms / at_send).max(all.execute_ms as f64 / all.ops as f64) / 1000.0;
    let least = Some(least).filter(|least| *least >= 0.01)?;
    let own_pace = all.ops as f64 / available;
    let busy = |index: Option<usize>| {
        let span = spans.get(index?)?;
        let pace = ratio(span.work()?.all().ops as f64, span.active_seconds)?;
        (pace > own_pace / 4.0).then_some((span, pace))
    };
    let beside = [busy(index.checked_sub(1)), busy(Some(index + 1))];
    let estimate = match beside {
        [Some(_), Some(_)] if at_send < BURST_DEPTH => return None,
        [Some((next, pace)), None] | [None, Some((next, pace))] => {
            // A send sees only its own connection's requests, and too few of them where each has only one or two.
            let is_same_load = |next: &&Interval| {
                next.connections.len() > 1 && next.on_wire_at_send().is_some_and(|depth| alike(depth, at_send, 1.15))
            };
            let at_its_depth =
                |same: &Interval| ratio(all.rtt_ms as f64 * next.active_seconds, same.all().rtt_ms as f64);
            let least = next.work().filter(is_same_load).and_then(at_its_depth).map_or(least, |time| time.min(least));
            if at_send < BURST_DEPTH { least.max(all.ops as f64 / pace) } else { least }
        }
        _ => least,
    };
    let is_inside = beside.iter().all(Option::is_some);
    (estimate < available * if is_inside { 0.75 } else { 0.9 }).then_some(estimate)
}
