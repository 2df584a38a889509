//! An NFSv4 client that recovers its state over and over. Other calls wait in the client meanwhile.

use super::thresholds::{FEWEST_RECOVERY_CALLS, RECOVERY_PER_SECOND, RECOVERY_SHARE};
use crate::observe::{Interval, Span};
use crate::statistics::ratio;

/// A sound mount makes each of these at its start, or once in a lease.
const STATE_CALLS: [&str; 12] = [
    "TEST_STATEID",
    "FREE_STATEID",
    "SEQUENCE",
    "RENEW",
    "EXCHANGE_ID",
    "CREATE_SESSION",
    "DESTROY_SESSION",
    "DESTROY_CLIENTID",
    "BIND_CONN_TO_SESSION",
    "RECLAIM_COMPLETE",
    "SETCLIENTID",
    "SETCLIENTID_CONFIRM",
];

#[derive(Clone, Copy, Debug)]
pub struct Recovery {
    /// The most frequent of the calls that recover state.
    pub call: &'static str,
    /// Of all such calls, among all calls.
    pub share: f64,
    pub per_second: f64,
    /// The part of the time in requests that these took, or that others queued for meanwhile.
    pub time_share: f64,
}

pub fn looping(interval: &Interval) -> Option<Recovery> {
    let calls = state_calls(interval);
    let share = ratio(calls, interval.total(|_| true).ops as f64)?;
    let per_second = ratio(calls, interval.elapsed_seconds)?;
    let call = STATE_CALLS.into_iter().max_by_key(|call| count(interval, call))?;
    let is_loop = calls >= FEWEST_RECOVERY_CALLS && share >= RECOVERY_SHARE && per_second >= RECOVERY_PER_SECOND;
    let (own, all) = (interval.total(|call| STATE_CALLS.contains(&call)), interval.total(|_| true));
    let time_share = ratio(own.rtt_ms as f64 + all.queue_ms as f64, all.execute_ms as f64).unwrap_or(0.0);
    is_loop.then_some(Recovery { call, share, per_second, time_share })
}

/// Whether the calls go on. After a server's restart there is one burst of them, with several for each open file.
pub fn lasts(spans: &[Span]) -> bool {
    let is_recovering = |span: &&Span| {
        span.interval.as_ref().is_some_and(|interval| state_calls(interval) > RECOVERY_PER_SECOND * span.seconds)
    };
    let seconds = |span: &Span| span.seconds;
    spans.iter().filter(is_recovering).map(seconds).sum::<f64>() >= 0.5 * spans.iter().map(seconds).sum::<f64>()
}

fn state_calls(interval: &Interval) -> f64 {
    STATE_CALLS.iter().map(|call| count(interval, call) as f64).sum()
}

fn count(interval: &Interval, call: &str) -> u64 {
    let made = |call: &str| interval.calls.get(call).map_or(0, |row| row.ops);
    // Each lock's state is freed after its unlock.
    made(call).saturating_sub(if call == "FREE_STATEID" { made("LOCK") } else { 0 })
}
