//! A server that is slow to put changes on stable storage: calls that change data are slow, and other calls are quick.

use super::thresholds::{FEW_IN_FLIGHT, FEWEST_TO_COMPARE, SLOW_CHANGES, SLOW_COMMIT, SLOWEST_PATH_BYTES_PER_MS};
use crate::observe::{Flow, Interval, mean_ms};
use crate::run::Operation;

/// The server answers these only once the change is on stable storage.
const CHANGES: [&str; 9] = ["SETATTR", "CREATE", "MKDIR", "SYMLINK", "MKNOD", "REMOVE", "RMDIR", "RENAME", "LINK"];
/// These it answers from memory.
const QUESTIONS: [&str; 3] = ["GETATTR", "LOOKUP", "ACCESS"];

#[derive(Clone, Copy, Debug)]
pub struct SlowStorage<'a> {
    /// The call that changes data and took the most time.
    pub call: &'a str,
    pub ms: f64,
    /// The round trip of calls that change nothing.
    pub quick_ms: f64,
}

/// The quick calls may lie outside `interval`, so `whole` gives their mean.
pub fn slow<'a>(interval: &'a Interval, whole: &Interval) -> Option<SlowStorage<'a>> {
    let is_change = |call: &str| CHANGES.contains(&call) || matches!(call, "WRITE" | "COMMIT" | "OPEN");
    let (changes, all) = (interval.total(is_change), interval.all());
    // An OPEN may create a file, but it may also wait for another client's delegation.
    let is_sure = |(call, _): &(&String, _)| is_change(call) && *call != "OPEN";
    let (call, row) = interval.calls.iter().filter(is_sure).max_by_key(|(_, row)| row.rtt_ms)?;
    let questions = whole.total(|call| QUESTIONS.contains(&call));
    let (ms, quick_ms) = (mean_ms(row.rtt_ms, row)?, mean_ms(questions.rtt_ms, &questions)?);

    // Many changes at once wait for each other, on any server. The quick calls dilute the mean that the sends saw.
    let at_send = interval.on_wire_at_send().map(|mean| 1.0 + (mean - 1.0) * all.ops as f64 / changes.ops as f64);
    let depth = at_send.unwrap_or(1.0).max(Flow::of(changes, interval.seconds.max(1e-3)).on_wire);
    let waited_ms = ms - depth * row.bytes_sent as f64 / row.ops as f64 / SLOWEST_PATH_BYTES_PER_MS;
    let is_slow = SLOW_CHANGES.iter().any(|(least_ms, times)| waited_ms >= least_ms.max(times * quick_ms));
    let takes_most_time = changes.rtt_ms >= all.execute_ms / 2 && row.rtt_ms >= changes.rtt_ms / 5;
    let has_enough = row.ops.min(questions.ops) >= FEWEST_TO_COMPARE;
    // A server that is as slow to read is slow for all data.
    let reads = Some(interval.of(Operation::Read)).filter(|reads| reads.ops >= FEWEST_TO_COMPARE);
    let reads_are_slow = reads.and_then(|reads| mean_ms(reads.rtt_ms, &reads)) > Some(ms / SLOW_COMMIT);
    (is_slow && takes_most_time && has_enough && !reads_are_slow && depth <= FEW_IN_FLIGHT).then_some(SlowStorage {
        call,
        ms,
        quick_ms,
    })
}
