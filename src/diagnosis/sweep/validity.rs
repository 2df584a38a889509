//! Reasons not to trust a series at all.

use super::case::Case;
use super::{client_cpu, throttle};
use crate::curve::fall::Fall;
use crate::curve::ladder::Ladder;
use crate::curve::rung::Rung;
use crate::curve::steadiness::Slump;
use crate::diagnosis::checks::{Answer, blame};
use crate::diagnosis::{Cause, Diagnosis, Doubt, phenomena};
use crate::observe::{Interval, Visit};
use crate::run::{Outcome, SeriesEnd};
use crate::statistics::ratio;
use crate::text::count;
use crate::units::{figure, millis, percent, rate};

/// The counters must see this share of a read's time, or of what load added to it.
const SEEN_SHARE: f64 = 0.5;
/// System calls and wake-ups take less than this. It shows only at short round trips.
const USUAL_UNSEEN_MS: f64 = 2.0;

pub const PRIVATE_MOUNT: &str = "Sweep a private mount, which has slots of its own, or sweep when the job has ended.";

fn spoilt(cause: Cause, why: &str, evidence: &str, next_step: &str) -> Option<Answer> {
    blame(Diagnosis::inconclusive(cause, why, evidence, next_step))
}

pub fn finished(case: &Case) -> Option<Answer> {
    let steps = format!("{} had finished before that", count(case.ladder.visits.len(), "step"));
    match Some(case.run.outcome).filter(|_| case.end == SeriesEnd::CutShort)? {
        Outcome::Stalled => spoilt(Cause::Stalled, "the server stopped answering", &steps, phenomena::CHECK_THE_SERVER),
        Outcome::Failed => spoilt(Cause::Errors, "an error ended the sweep", &steps, "Fix its cause, and sweep again."),
        _ => None,
    }
}

pub fn counters(&Case { ladder, .. }: &Case) -> Option<Answer> {
    let total: Interval = ladder.visits.iter().map(|visit| &visit.interval).sum();
    let of_engine = |figure: fn(&Visit) -> u64| ladder.visits.iter().map(|visit| figure(visit) as f64).sum::<f64>();
    let (delivered, failed) = (of_engine(|visit| visit.engine.bytes), of_engine(|visit| visit.engine.errors));
    let fetched = if total.of(ladder.operation()).ops > 0 { total.data_bytes(ladder.operation()) as f64 } else { 0.0 };
    let counted = format!("only {} of the bytes went by NFS requests", percent(fetched / delivered));
    if let Some(visit) = ladder.visits.iter().find(|visit| visit.flow.is_none()) {
        let evidence = format!("a counter fell, or the mount was gone, at depth {}", visit.stats.depth);
        let next = "Sweep again, with no remount meanwhile.";
        spoilt(Cause::CounterReset, "the mount's counters were reset", &evidence, next)
    } else if failed > 0.0 {
        let next = "Look for the cause in the kernel's log, then sweep again with a lower --max-depth.";
        spoilt(Cause::Errors, "reads failed", &format!("{failed} reads ended in an error"), next)
    } else if let Some(reconnects @ 1..) = total.over_connections(|xprt| xprt.connects) {
        let evidence = format!("{} while requests were in flight", count(reconnects as usize, "reconnect"));
        spoilt(Cause::Errors, "the connection broke", &evidence, "Check the server and any firewall, then sweep again.")
    } else if fetched >= 0.5 * delivered {
        None
    } else if ladder.mount.as_ref()?.stats.hidden_connections() > 0 {
        let next = "Sweep the export mounted with NFSv3, where this driver counts every connection.";
        spoilt(Cause::Unaccounted, "this driver's counters show only some of its connections", &counted, next)
    } else {
        let next = "Sweep data that is not cached here; where the server is this node, switch nfs.localio_enabled off.";
        spoilt(Cause::Cache, "the load did not reach the server", &counted, next)
    }
}

pub fn enough_steps(case: &Case) -> Option<Answer> {
    blame((case.ladder.rungs.len() < 3).then(|| case.too_few_steps())?)
}

/// Rounds cope with a speed that wanders. They cannot speak for a server that has become another one.
pub fn steadiness(&Case { ladder, .. }: &Case) -> Option<Answer> {
    if let Some(changed) = slump(ladder).or_else(|| unrepeated_fall(ladder)) {
        // On a busy node, slow steps are no sign of a change at the server.
        return blame(client_cpu::too_busy(ladder).unwrap_or(changed));
    }
    let is_repeated = ladder.rungs.iter().any(|rung| rung.visits.len() > 1);
    (!is_repeated && throttle::first_refusing(ladder).is_none()).then_some(Answer::CannotTell(Doubt::NoRepeat))
}

fn slump(ladder: &Ladder) -> Option<Diagnosis> {
    let Slump { rung, kept, seconds, .. } = Slump::lasting(ladder)?;
    let why = format!("throughput fell by {} and stayed low, as when burst credits run out", percent(1.0 - kept));
    let [first, last] = [rung.visits.first()?, rung.visits.last()?].map(|visit| rate(visit.throughput()));
    let (depth, seconds) = (rung.stats.depth, figure(seconds));
    let evidence = format!("depth {depth} gave {first} at first and {last} at the end; it was low for {seconds} s");
    Some(Diagnosis::inconclusive(Cause::Drift, &why, &evidence, "Sweep again now, to measure the state that lasts."))
}

fn unrepeated_fall(ladder: &Ladder) -> Option<Diagnosis> {
    let fall = Fall::of(&ladder.rungs).filter(|fall| fall.stands_out() && !fall.is_confirmed())?;
    let [peak, fallen] =
        [fall.peak, fall.fallen].map(|rung| format!("{} at depth {}", rate(rung.throughput()), rung.stats.depth));
    let why = "throughput fell with depth, but no repeat confirmed it";
    let next = "Sweep again without --depths and with time for repeats, to tell throttling from a slow moment.";
    Some(Diagnosis::inconclusive(Cause::Noise, why, &format!("{peak}, then {fallen}"), next))
}

/// No verdict, since the visits scatter too much. `evidence` says where.
pub fn too_unsteady(ladder: &Ladder, evidence: &str) -> Diagnosis {
    if ladder.beside > 0.0 {
        let why = "a job's load on this mount, or the server's speed, changed too fast to measure";
        return Diagnosis::inconclusive(Cause::ForeignTraffic, why, evidence, PRIVATE_MOUNT);
    }
    let next = "Sweep again with a larger --budget, and without --depths or --step-time.";
    let unsteady = || Diagnosis::inconclusive(Cause::Noise, "the server's speed changed too much", evidence, next);
    client_cpu::too_busy(ladder).unwrap_or_else(unsteady)
}

pub fn accounted(&Case { ladder, .. }: &Case) -> Option<Answer> {
    let (unloaded, deepest) =
        (ladder.reference()?, ladder.rungs.last().filter(|_| ladder.workload.pattern.is_direct())?);
    let times = |rung: &Rung| rung.stats.latency_ms.zip(rung.counted_share()).map(|(ms, seen)| (ms, ms * (1.0 - seen)));
    let ((then_ms, unseen_then_ms), (now_ms, unseen_ms)) = (times(unloaded)?, times(deepest)?);
    let is_long = unseen_ms > USUAL_UNSEEN_MS.max((1.0 - SEEN_SHARE) * now_ms);
    let grew_unseen = now_ms > 1.5 * then_ms && ratio(unseen_ms - unseen_then_ms, now_ms - then_ms)? > 1.0 - SEEN_SHARE;
    if !is_long && !grew_unseen {
        return None;
    }
    let (depth, now, unseen) = (deepest.stats.depth, millis(now_ms), millis(unseen_ms));
    spoilt(
        Cause::Unaccounted,
        "the requests waited in this node, where the NFS counters do not see them",
        &format!("at depth {depth} each took {now}, and the counters missed {unseen} of that"),
        "A starved CPU does this, and so does a buffered reader of the same files. Sweep files that nothing else reads.",
    )
}
