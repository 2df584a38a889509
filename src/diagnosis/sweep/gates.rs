//! A slot table in the client as the limit: only if throughput was still rising when it filled.

use super::case::Case;
use super::client_cpu::is_host_busy;
use super::validity::{PRIVATE_MOUNT, too_unsteady};
use crate::curve::elasticity::{Blame, Elasticity};
use crate::curve::ladder::Ladder;
use crate::curve::rung::Rung;
use crate::detect::loss::push_back;
use crate::detect::slots::{Gate, socket_is_full};
use crate::diagnosis::checks::{Answer, blame};
use crate::diagnosis::{Cause, Confidence, Diagnosis, Doubt, Limit, phenomena};
use crate::units::{figure, millis, percent, whole};

/// Under this elasticity, the server is close enough behind the slot table to be named with it.
const SERVER_CLOSE: f64 = 0.5;
/// So it is where the round trip has grown this much, unless throughput still kept pace with depth.
const SLOWER_REPLIES: f64 = 1.1;
const KEEPS_PACE: f64 = 0.85;

pub fn full_slots(&Case { ladder, .. }: &Case) -> Option<Answer> {
    let Some(test) = Elasticity::of(ladder) else { return none_filled(ladder) };
    let (gate, name, ceiling) = (test.gate, test.gate.name(), test.gate.ceiling.value);
    if test.was_always_full() {
        return blame(never_under(ladder, gate));
    }
    if test.may_be_cpu() && is_host_busy(ladder) {
        return None;
    }
    match test.blame() {
        Blame::SlotTable => blame(slot_table(ladder, &test)),
        Blame::Both => Some(Answer::Suspects(gate.limit(), Doubt::SlotsAlsoMatter(gate))),
        Blame::NotTheSlotTable => {
            Some(Answer::RulesOut(format!("{name} (it fills at {ceiling}, after throughput has stopped rising)")))
        }
        Blame::Unclear => {
            let evidence = format!("{name} fills at {ceiling} requests, but it is not clear if the server had room");
            blame(too_unsteady(ladder, &evidence))
        }
    }
}

fn never_under(ladder: &Ladder, gate: Gate) -> Diagnosis {
    let (first, name, ceiling) = (&ladder.rungs[0].stats, gate.name(), gate.ceiling.value);
    if first.beside >= 0.5 * f64::from(ceiling) {
        let why = format!("a job on this mount fills {name} by itself");
        let evidence = format!("it keeps about {} requests in flight, and {ceiling} get through", whole(first.beside));
        return Diagnosis::inconclusive(Cause::ForeignTraffic, &why, &evidence, PRIVATE_MOUNT);
    }
    let evidence = format!("even depth {} filled {name}, at {ceiling}", first.depth);
    let next = "Sweep again without --depths, so that it starts under the ceiling.";
    Diagnosis::inconclusive(Cause::TooFewSteps, "no step stayed under the ceiling", &evidence, next)
}

fn slot_table(ladder: &Ladder, test: &Elasticity) -> Diagnosis {
    let (gate, deepest) = (test.gate, test.deepest);
    let (depth, on_wire, queued) = (deepest.stats.depth, figure(deepest.on_wire()), figure(deepest.queued()));
    let room = test.rtt_growth.zip(ladder.unloaded_rtt_ms()).map(|(growth, then)| {
        let (now, then) = (millis(growth.value * then), millis(then));
        format!("Throughput rose until the slots filled. The round trip was {now}, against {then} with no load.")
    });
    let has_slowed = test.rtt_growth.is_some_and(|growth| growth.moved(-1.0) >= SLOWER_REPLIES);
    let server_is_close = test.value < if has_slowed { KEEPS_PACE } else { SERVER_CLOSE };
    let filled =
        format!("At depth {depth}, {on_wire} requests were on the wire and {queued} queued; {}.", gate.origin());
    phenomena::full_slots(gate)
        .because([filled])
        .because(room)
        .doubting([Doubt::PastTheCeiling(gate.ceiling.value)])
        .when(server_is_close, |close| close.or(Limit::BeyondClient))
        .when(!test.is_settled(), |unsettled| unsettled.at_most(Confidence::Medium))
}

fn none_filled(ladder: &Ladder) -> Option<Answer> {
    let (mount, deepest) = (ladder.mount.as_ref()?, ladder.rungs.last().filter(|_| queue_share(ladder).is_none())?);
    let ruled_out = phenomena::no_queue(mount, deepest.on_wire())?;
    let is_near = |ceiling: &u32| deepest.on_wire() >= 0.8 * f64::from(*ceiling) && !ladder.has_turned();
    let near = Gate::configured(mount).map(|gate| gate.ceiling.value).filter(is_near);
    Some(near.map_or(ruled_out, |ceiling| Answer::Suspects(Limit::RpcSlots, Doubt::EndedAtTheCeiling(ceiling))))
}

/// The share of the requests that queued at the deepest step, where that is more than sending takes.
fn queue_share(ladder: &Ladder) -> Option<f64> {
    let share = |rung: &Rung| rung.queued() / (rung.on_wire() + rung.queued());
    let (first, last) = (ladder.rungs.first()?, ladder.rungs.last()?);
    Some(share(last)).filter(|last| *last > 0.25 + share(first).min(0.3))
}

/// A queue in the client that no gate and no full socket explains.
pub fn unexplained_queue(&Case { ladder, .. }: &Case) -> Option<Answer> {
    let (share, deepest) = (queue_share(ladder).filter(|_| ladder.gated().is_none())?, ladder.rungs.last()?);
    let is_pushed_back = ladder.visits.iter().any(|visit| push_back(&visit.interval).is_some());
    if is_pushed_back || socket_is_full(&deepest.interval(), deepest.queued()) {
        return None;
    }
    let evidence = format!("{} of the requests queued at the deepest step", percent(share));
    let next = "Check for a busy rpciod, then sweep with a larger --block.";
    blame(phenomena::unexplained_queue(ladder.mount.as_ref()?, &evidence, next))
}
