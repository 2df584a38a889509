//! What else went on while a series was measured: a job, other tenants, slow moments, and time that no counter sees.

use crate::curve::ladder::Ladder;
use crate::curve::outliers::is_like_load;
use crate::curve::steadiness::Unsteady;
use crate::diagnosis::{Cause, Diagnosis, Limit};
use crate::observe::Visit;
use crate::statistics::smallest;
use crate::text::count;
use crate::units::{millis, percent, rate};

/// From this share of a read's time, the counters' figures do not add up to the depth, and the reader is told why.
const NOTICEABLE_UNSEEN: f64 = 0.1;

pub fn added_to(diagnosis: Diagnosis, ladder: &Ladder) -> Diagnosis {
    let is_this_node = diagnosis.limit == Limit::ClientCpu || super::is_host_busy(ladder);
    let is_explained = matches!(diagnosis.cause, Some(Cause::Loss | Cause::Drift));
    let unsteady = Unsteady::of(ladder).filter(|_| !is_this_node && !is_explained);
    let remarks = [job(ladder), unseen(ladder), set_aside(ladder)];
    Diagnosis { unsteady, ..diagnosis }.because(remarks.into_iter().flatten())
}

fn job(ladder: &Ladder) -> Option<String> {
    let requests = count(Some(ladder.beside).filter(|beside| *beside >= 0.1)?.round().max(1.0) as usize, "request");
    Some(format!("A job kept about {requests} in flight beside the sweep. The peak and the knee include its load."))
}

fn unseen(ladder: &Ladder) -> Option<String> {
    let stats = &ladder.summit()?.stats;
    let (unseen_ms, latency_ms) = (stats.unseen_ms.filter(|_| stats.beside == 0.0)?, stats.latency_ms?);
    (unseen_ms >= NOTICEABLE_UNSEEN * latency_ms).then(|| {
        let (depth, unseen, share) = (stats.depth, millis(unseen_ms), percent(unseen_ms / latency_ms));
        format!(
            "At depth {depth}, each request spends {unseen} in this node that the NFS counters miss. \
             That is {share} of its time, so fewer requests are counted than are in flight."
        )
    })
}

fn set_aside(ladder: &Ladder) -> Option<String> {
    let had_the_usual_load =
        |visit: &Visit| is_like_load(visit, ladder.rung(visit.requests).map_or(visit.load(), |rung| rung.load));
    let is_slow = |visit: &Visit| !ladder.was_paused(visit) && had_the_usual_load(visit);
    let slow = || ladder.visits.iter().filter(|visit| visit.stats.set_aside && is_slow(visit));
    let (windows, slowest) = (count(slow().count(), "slow window"), smallest(slow().map(|visit| visit.throughput()))?);
    let depth = slow().find(|visit| visit.throughput() == slowest)?.stats.depth;
    Some(format!("The curve leaves out {windows}, down to {} at depth {depth}.", rate(slowest)))
}
