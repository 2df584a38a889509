//! Evidence that the mount had room for more than the job asked of it. Without any, the job is not blamed.

use super::case::Case;
use crate::detect::thresholds::{FEW_IN_FLIGHT, LOADED, OVERLOADED, UNCHANGED, UNLOADED};
use crate::diagnosis::Confidence::{self, High, Medium};
use crate::host::OpCounters;
use crate::observe::mean_ms;
use crate::run::Operation;
use crate::units::{KIB, millis};

/// Only a server that serves one request at a time is full at this many.
const SHALLOW: f64 = 2.5;
/// Up to this depth, a queue of even one request shows in the start of a load.
const OPENING_DEPTH: f64 = 4.5;
/// A reply this quick, with little data or none, leaves no time for a queue.
const QUICK_MS: f64 = 1.0;
const LITTLE_DATA_BYTES: f64 = 64.0 * KIB as f64;
/// Metadata calls take up to this long on a server that has room.
const USUAL_CALL_MS: f64 = 10.0;
/// The kernel makes these while it mounts, one at a time.
const MOUNTING_CALLS: [&str; 3] = ["FSINFO", "PATHCONF", "SERVER_CAPS"];
/// A deeper load in the same watch came at another time, and other clients move a server's speed by tens of percent.
const GAIN_BEYOND_CHANCE: f64 = 2.0;

pub struct Room {
    pub confidence: Confidence,
    /// `None` where the job's own figures say it.
    pub evidence: Option<String>,
}

/// A deeper load of such requests was seen to get more.
pub fn measured(case: &Case) -> Option<Room> {
    let best = case.deeper()?;
    // What this watch shows of the server counts for more than what the server once did.
    let own_lighter_ms =
        case.lighter.filter(|seen| seen.load.is_none_or(|load| !load.in_baseline)).map(|seen| seen.rtt_ms);
    let is_slower = |ms: f64| case.phase.rtt_ms() >= LOADED * ms;
    let has_changed = best.in_baseline && own_lighter_ms.into_iter().chain(case.baseline_rtt_ms()).any(is_slower);
    let is_as_quick = best.rtt_ms().is_some_and(|ms| ms <= UNLOADED * case.phase.rtt_ms());
    let least_gain = if best.in_baseline || is_as_quick { UNLOADED } else { GAIN_BEYOND_CHANCE };
    (case.gain(best) >= least_gain && !has_changed).then(|| Room { confidence: High, evidence: Some(case.gave(best)) })
}

pub fn of(case: &Case) -> Option<Room> {
    let likely = |evidence: Option<String>| Some(Room { confidence: Medium, evidence });
    let (depth, rtt_ms) = (case.phase.server_load() + case.all.queued, case.all.rtt_ms().unwrap_or(0.0));
    let is_metadata = case.phase.operation == Operation::Metadata;
    let is_quick = if is_metadata {
        are_quick_calls(case, rtt_ms)
    } else {
        rtt_ms <= QUICK_MS && case.phase.request_bytes() <= LITTLE_DATA_BYTES && depth <= FEW_IN_FLIGHT
    };
    let opened_unqueued = case.opening.is_some_and(|opening| opening.unloaded_share >= 1.0 / UNCHANGED);
    let opened_quicker = case.lighter.is_some_and(|lighter| lighter.load.is_none());
    let path_ms = case.phase.interval.tcp().and_then(|tcp| tcp.rtt_ms).filter(|ms| rtt_ms <= UNCHANGED * ms);
    if let Some(room) = measured(case) {
        Some(room)
    } else if case.slowdown().is_some_and(|ratio| ratio <= UNCHANGED) {
        likely(case.when_lighter())
    } else if let Some(path_ms) = path_ms {
        likely(Some(format!("The network's own round trip is {}, so nothing queued at the server.", millis(path_ms))))
    } else if opened_quicker {
        None
    } else if let Some(alone_ms) = mounting_call_ms(case).filter(|ms| is_metadata && rtt_ms <= UNCHANGED * ms) {
        likely(Some(format!("A call took {} when the mount was made, and takes no longer now.", millis(alone_ms))))
    } else if depth <= SHALLOW || is_quick {
        likely(None)
    } else if opened_unqueued && depth <= OPENING_DEPTH && case.lighter.is_none() {
        likely(Some("Later requests took no longer than the first ones, which found the server empty.".into()))
    } else {
        None
    }
}

/// `rtt_ms` is that of every request, with the reads of small files. To open a file is more work than to mount.
fn are_quick_calls(case: &Case, rtt_ms: f64) -> bool {
    let times = if case.phase.interval.has_small_files() { OVERLOADED } else { UNLOADED };
    rtt_ms <= USUAL_CALL_MS && mounting_call_ms(case).is_none_or(|ms| case.phase.rtt_ms() <= QUICK_MS + times * ms)
}

/// The round trip of a call that waits for no other of this node's.
fn mounting_call_ms(case: &Case) -> Option<f64> {
    let made: OpCounters = MOUNTING_CALLS.iter().filter_map(|call| case.mount().stats.operation(call)).sum();
    mean_ms(made.rtt_ms, &made)
}
