//! The client's own processors as the limit.

use super::case::Case;
use crate::curve::elasticity::{BINDS, Elasticity};
use crate::curve::ladder::Ladder;
use crate::curve::rung::Rung;
use crate::detect::cpu::{self, CpuPart, Saturation};
use crate::diagnosis::checks::{Answer, blame};
use crate::diagnosis::{Cause, Diagnosis, Doubt, Limit, phenomena};
use crate::observe::Interval;
use crate::statistics::mean;
use crate::units::{percent, rate};

const STILL_SCALING: f64 = 0.5;
/// With the server on this node, one read that keeps this many cores busy is waiting for them and not for a disk.
const CORES_FOR_ONE_READ: f64 = 0.84;

fn near_the_peak(ladder: &Ladder) -> Option<Saturation> {
    let is_light = |rung: &&Rung| rung.is_lone() || ladder.unloaded().len() > 1;
    let unloaded = ladder.reference().filter(is_light).map(Rung::interval);
    cpu::saturation(&ladder.top_interval(), unloaded.as_ref(), reads_wait(ladder))
}

/// Whether finished reads were left waiting, so that fewer requests were out than the depth asked for.
fn reads_wait(ladder: &Ladder) -> bool {
    let counted = mean(ladder.top().filter_map(Rung::counted_share)).filter(|_| ladder.workload.pattern.is_direct());
    counted.is_some_and(|share| share < 0.8)
}

pub fn is_saturated(ladder: &Ladder) -> bool {
    near_the_peak(ladder).is_some()
}

/// Whether more connections would find other cores to run on.
pub fn has_idle_cores(ladder: &Ladder) -> bool {
    !is_host_busy(ladder) && near_the_peak(ladder).is_none_or(|saturation| !saturation.part.is_denied())
}

pub fn is_host_busy(ladder: &Ladder) -> bool {
    // On a large node, other work alone would make up that much.
    let busy_cores = |interval: &Interval| Some(interval.cpu.all_cores? * interval.cpu.cores.clamp(2, 8) as f64);
    let lone = ladder.rungs.first().filter(|first| first.is_lone());
    let (at_one_read, top) = (lone.and_then(|rung| busy_cores(&rung.interval())), ladder.top_interval());
    let serves_itself = ladder.mount.as_ref().is_some_and(|mount| mount.server_is_local);
    let is_own_server = serves_itself && at_one_read >= Some(CORES_FOR_ONE_READ) && busy_cores(&top) >= Some(1.2);
    is_own_server || cpu::is_busy(&top)
}

pub fn saturation(ladder: &Ladder) -> Option<Answer> {
    let Some(saturation) = near_the_peak(ladder) else {
        let Some(share) = ladder.top_interval().cpu.all_cores else {
            return Some(Answer::CannotTell(Doubt::CpuUnread));
        };
        return (!is_host_busy(ladder)).then(|| Answer::RulesOut(format!("client CPU ({} busy)", percent(share))));
    };
    let curve = ladder.curve.as_ref()?;
    // Busy cores take larger batches and do more. They are the limit only once more depth brings little.
    let still_scales = Elasticity::of(ladder)
        .map_or(curve.last_gain >= STILL_SCALING, |test| test.value >= BINDS && !test.may_be_cpu());
    // While a quota stops the readers, the slots run empty, and their mean passes for a lower ceiling.
    let is_stopped = matches!(saturation.part, CpuPart::Quota(_)) && reads_wait(ladder);
    if still_scales && !is_stopped {
        return Some(Answer::Suspects(Limit::ClientCpu, Doubt::CpuLeft(saturation)));
    }
    let diagnosis = phenomena::client_cpu(saturation, &rate(curve.peak));
    blame(match saturation.part {
        CpuPart::Quota(_) | CpuPart::Starved(_) => diagnosis,
        _ if is_host_busy(ladder) => diagnosis.caused_by(None).next("Free some CPU, or sweep with a larger --block."),
        CpuPart::Receiver | CpuPart::RpcWorker => diagnosis.caused_by(Cause::ConnectionWorker).next(phenomena::SPREAD),
        _ => diagnosis.next(phenomena::SPREAD),
    })
}

/// Stands before every verdict against the server or the network.
pub fn busy_host(case: &Case) -> Option<Answer> {
    blame(too_busy(case.ladder).filter(|_| case.ladder.has_turned())?)
}

pub fn too_busy(ladder: &Ladder) -> Option<Diagnosis> {
    let share = ladder.top_interval().cpu.all_cores.filter(|_| is_host_busy(ladder))?;
    Some(Diagnosis::inconclusive(
        Cause::BusyHost,
        "this node was too busy to tell its own delays from the server's",
        &format!("its cores were {} busy near the peak", percent(share)),
        "Sweep again when the node is idle, or with a larger --block.",
    ))
}
