//! Limits of a job that show in the client's queues, on its link or in its processors.

use super::case::{Case, SeenLoad};
use super::replies::{SHALLOW, beyond_client};
use crate::detect;
use crate::detect::cpu::{self, CpuPart, Saturation};
use crate::detect::refusals::Refusals;
use crate::detect::slots::{self, Gate};
use crate::detect::thresholds::{CROWDED_SHARE, FEW_IN_FLIGHT, LOADED, LONG_QUEUE_MS, OVERLOADED, UNLOADED};
use crate::diagnosis::Confidence::{Low, Medium};
use crate::diagnosis::checks::{Answer, blame};
use crate::diagnosis::{Cause, Diagnosis, Doubt, Limit, phenomena};
use crate::observe::Access;
use crate::run::Operation;
use crate::statistics::{largest, smallest};
use crate::units::{percent, whole};

const A_SWEEP_CAN_TELL: &str = "A sweep holds the load steady, and can tell.";

pub fn refusals(case: &Case) -> Option<Answer> {
    match detect::refusals::of(&case.phase.interval)? {
        Refusals::None => phenomena::no_refusals(),
        Refusals::Few => None,
        Refusals::Throttling => {
            let how = format!("it tells some of the job's {} to try again later", case.noun());
            let diagnosis = phenomena::refusals(case.context.total.delays?, case.phase.operation, &how);
            blame(
                diagnosis.doubting([Doubt::LoadOrRecall]).next("A sweep finds the depth at which the refusals start."),
            )
        }
    }
}

pub fn link(case: &Case) -> Option<Answer> {
    let (phase, throughput) = (case.phase, case.phase.bytes_per_second());
    phenomena::link(detect::link::usage(case.mount(), &phase.interval, phase.operation, throughput)?, throughput, None)
}

/// A full slot table is the limit only if the server could have done more, which a watch seldom sees for itself.
pub fn full_slots(case: &Case) -> Option<Answer> {
    let Some(gate) = case.full_gate().filter(|gate| !gate.is_inferred_session() || may_be_a_grant(case, gate)) else {
        return phenomena::no_queue(case.mount(), case.all.on_wire).filter(|_| !slots::has_queue(&case.all));
    };
    let (ceiling, rtt_ms) = (gate.ceiling.value, case.phase.rtt_ms());
    let full = format!("The ceiling is {ceiling} requests: {}.", gate.origin());
    let evidence = [case.whereabouts(), full].into_iter().chain(case.when_lighter());

    let plateau = case.sweep.filter(|sweep| !sweep.gated).and_then(|sweep| sweep.sufficient_depth);
    let is_past_the_plateau = plateau.is_some_and(|depth| depth < 0.8 * f64::from(ceiling));
    if is_past_the_plateau || case.slowdown() >= Some(LOADED) {
        let swept = plateau.map(|depth| format!("The baseline sweep gained nothing past {} requests.", whole(depth)));
        let is_clear = is_past_the_plateau || case.slowdown() >= Some(OVERLOADED);
        let how = format!("{} is full only because the replies are slow", gate.name());
        let diagnosis = beyond_client(Medium, &how).when(!is_clear, |close| close.at_most(Low).or(gate.limit()));
        return blame(Diagnosis { ceiling: Some(gate.ceiling), ..diagnosis.because(evidence).because(swept) });
    }
    let slowed_from = smallest(case.own_loads().filter_map(SeenLoad::rtt_ms)).filter(|ms| rtt_ms >= LOADED * ms);
    let swept_to = case
        .sweep
        .filter(|sweep| sweep.gated)
        .and_then(|sweep| largest(sweep.points.iter().map(|point| point.on_wire)));
    let is_proven =
        case.slowdown().is_some_and(|ratio| ratio <= UNLOADED) || swept_to >= Some(0.8 * f64::from(ceiling));
    let opened_unqueued = case.opening.is_some_and(|opening| opening.unloaded_share >= 1.0 / UNLOADED);
    let next = "A sweep tells whether throughput still rises where the slot table fills.";
    // The page cache hands over all that it holds at once, which fills any slot table before any server.
    let is_a_flush = case.phase.operation == Operation::Write && case.access() == Some(Access::Buffered);
    if is_a_flush && !is_proven && !opened_unqueued {
        let why = format!(
            "the writes fill {} at {}, but they would do that before a full server too",
            gate.name(),
            case.pace()
        );
        let diagnosis = Diagnosis::inconclusive(Cause::RoomUnknown, &why, &case.whereabouts(), next);
        let diagnosis = diagnosis.because(evidence.skip(1)).or(gate.limit()).or(Limit::BeyondClient);
        return blame(Diagnosis { ceiling: Some(gate.ceiling), ..diagnosis });
    }
    let diagnosis = phenomena::full_slots(gate).because(evidence);
    blame(if let Some(lowest_rtt_ms) = slowed_from {
        diagnosis.or(Limit::BeyondClient).doubting([Doubt::RepliesHaveSlowed { lowest_rtt_ms }]).next(next)
    } else if is_proven {
        diagnosis.doubting([Doubt::PastTheCeiling(ceiling)])
    } else {
        diagnosis.doubting([Doubt::SlowServerFillsSlots]).next(next)
    })
}

/// No counter shows a session's queue, so a busy CPU looks the same. A session never let through more than its grant.
fn may_be_a_grant(case: &Case, gate: &Gate) -> bool {
    match slots::most_used(&case.phase.interval) {
        // It has had room for all that the job keeps, so these only wait to be sent.
        Some(used) if gate.connections == 1 && used as f64 >= case.all.in_flight() => false,
        Some(used) => used as f64 <= 1.5 * f64::from(gate.ceiling.high) + 3.0 * gate.connections as f64,
        None => saturation(case).is_none() && !cpu::is_busy(&case.phase.interval),
    }
}

/// Requests wait in the client, many or for long, and at no full slot table.
pub fn unexplained(case: &Case) -> Option<Answer> {
    let (interval, queued) = (&case.phase.interval, case.all.queued);
    let is_most_of_the_wait = queued >= case.all.on_wire.max(0.25) && case.all.queue_ms() >= Some(2.0 * LONG_QUEUE_MS);
    if queued < (0.5 * case.all.on_wire).max(SHALLOW) && !is_most_of_the_wait {
        return None;
    }
    if let Some(share) = interval.other_mounts_share().filter(|share| *share > CROWDED_SHARE) {
        return blame(crowded_out("the job's requests queue behind those of other mounts", share));
    }
    if let Some(saturation) = saturation(case) {
        return client_cpu(case, saturation);
    }
    let backlog = interval.backlog().filter(|backlog| *backlog >= 0.5 * queued);
    let backed_up = Gate::behind_a_backlog(case.mount(), interval).zip(backlog);
    if slots::socket_is_full(interval, if backed_up.is_some() { queued.min(2.0 * case.all.on_wire) } else { queued }) {
        let evidence = [case.whereabouts(), "Those that queued had a slot, and waited for room in the socket.".into()];
        let diagnosis = beyond_client(Medium, &format!("its connections take {} and no more", case.pace()));
        return blame(diagnosis.because(evidence).because(phenomena::push_back([interval])));
    }
    // Only a full slot table makes a backlog, even where the mean on the wire stays well below it.
    let Some((gate, backlog)) = backed_up else {
        return blame(phenomena::unexplained_queue(case.mount(), &case.whereabouts(), A_SWEEP_CAN_TELL));
    };
    let (backlog, origin) = (whole(backlog), gate.origin());
    let at_times =
        format!("The table is full only at times, but each send found {backlog} waiting for a slot: {origin}.");
    let diagnosis = phenomena::full_slots(gate).because([case.whereabouts(), at_times]);
    blame(diagnosis.doubting([Doubt::BurstsOrSlowRefill]).next(A_SWEEP_CAN_TELL))
}

/// `share` is the other mounts' part of the requests.
pub fn crowded_out(why: &str, share: f64) -> Diagnosis {
    let evidence = format!("other mounts sent {} of the requests on its connections", percent(share));
    let next = "Watch the other mounts of this server, or watch again when they are quiet.";
    Diagnosis::inconclusive(Cause::ForeignTraffic, why, &evidence, next)
}

/// Without a queue, busy cores may be the job's own work. The kernel's are not.
pub fn busy_kernel(case: &Case) -> Option<Answer> {
    client_cpu(
        case,
        saturation(case).filter(|busy| busy.part != CpuPart::AllCores && case.phase.in_flight() > FEW_IN_FLIGHT)?,
    )
}

fn saturation(case: &Case) -> Option<Saturation> {
    cpu::saturation(&case.phase.interval, None, false)
}

fn client_cpu(case: &Case, saturation: Saturation) -> Option<Answer> {
    let diagnosis = phenomena::client_cpu(saturation, &case.pace()).because([case.whereabouts()]);
    blame(diagnosis.doubting([Doubt::WhoseCpu]).next("A sweep on a quiet node tells what the mount can do."))
}
