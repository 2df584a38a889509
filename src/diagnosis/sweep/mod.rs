//! The verdict on a sweep's series.

mod case;
mod client_cpu;
mod conditions;
mod gates;
mod network;
mod plateau;
mod save;
mod stream;
mod throttle;
mod validity;
mod writes;

pub use case::Case;
pub use client_cpu::{has_idle_cores, is_host_busy, is_saturated};
pub use network::blames_network;
pub use throttle::first_refusing;
pub use writes::with_storage;

use super::checks::{Answer, blames, decide};
use super::{Cause, Confidence, Diagnosis, Limit, WriteTimes, phenomena};
use crate::curve::Estimate;
use crate::curve::elasticity::Elasticity;
use crate::curve::ladder::Ladder;
use crate::detect::slots::Gate;
use crate::run::{Operation, Pattern};
use crate::statistics::largest;

/// In order of precedence. Refusals, a saturated CPU and loss come before noise and missing depth, which they cause.
const CHECKS: &[fn(&Case) -> Option<Answer>] = &[
    validity::finished,
    validity::counters,
    throttle::refusals,
    validity::enough_steps,
    |case| client_cpu::saturation(case.ladder),
    |case| network::loss(case.ladder),
    validity::steadiness,
    validity::accounted,
    gates::full_slots,
    client_cpu::busy_host,
    throttle::collapse,
    |case| network::link(case.ladder),
    |case| network::slow_connection(case.ladder),
    |case| network::fast_connection(case.ladder),
    gates::unexplained_queue,
    plateau::rest,
];

/// `direct` is the diagnosis of the run's direct reads or writes, beside which a buffered stream is judged.
pub fn diagnose(case: &Case, direct: Option<&Diagnosis>) -> Diagnosis {
    let mut diagnosis = verdict(case, direct).doubting(case.depth_cut());
    if case.ladder.operation() == Operation::Write {
        let place = diagnosis.evidence.len().min(1);
        diagnosis.evidence.splice(place..place, WriteTimes::of(case.ladder).map(|times| times.in_words()));
        diagnosis.operation = Operation::Write;
    }
    diagnosis
}

fn verdict(case: &Case, direct: Option<&Diagnosis>) -> Diagnosis {
    let ladder = case.ladder;
    let Some(mount) = &ladder.mount else { return with_figures(plateau::device(case), ladder) };
    if ladder.workload.is_save() {
        return save::diagnose(case, mount, direct);
    }
    if ladder.workload.pattern == Pattern::Buffered {
        return stream::diagnose(case, mount, direct);
    }
    let diagnosis = decide(CHECKS.iter().filter_map(|check| check(case)), || case.too_few_steps());
    let is_repeated = ladder.top().any(|rung| rung.visits.len() > 1) || diagnosis.cause == Some(Cause::Refusals);
    let at_most = if is_repeated && diagnosis.also.is_empty() { Confidence::High } else { Confidence::Medium };
    let diagnosis = diagnosis.at_most(at_most).doubting(phenomena::hidden_queues(mount));
    with_figures(conditions::added_to(diagnosis, ladder), ladder)
}

/// Whether the steps so far give a verdict that does not rest on the place of the knee.
pub fn needs_no_knee(ladder: &Ladder) -> bool {
    let checks = [client_cpu::saturation, network::loss, network::link, network::slow_connection];
    checks.iter().any(|check| blames(check(ladder)))
        || Elasticity::of(ladder).map_or_else(|| is_saturated(ladder), |slots| slots.was_always_full())
}

pub fn nothing_measured() -> Diagnosis {
    Diagnosis::inconclusive(
        Cause::TooFewSteps,
        "nothing was measured",
        "the run made no load",
        "Sweep the mount, to find what limits it.",
    )
}

/// The curve's figures, wherever the verdict has not given its own.
fn with_figures(mut diagnosis: Diagnosis, ladder: &Ladder) -> Diagnosis {
    let configured = || ladder.mount.as_ref().and_then(Gate::configured);
    let trusted = !matches!(diagnosis.limit, Limit::Inconclusive | Limit::ClientCpu);
    let gate = ladder.gated().map(|(_, gate)| gate).filter(|_| trusted);
    diagnosis.ceiling = diagnosis.ceiling.or(gate.or_else(configured).map(|gate| gate.ceiling));
    diagnosis.unloaded_latency_ms = ladder.unloaded_latency_ms();
    let requests = f64::from(ladder.requests_per_read(ladder.workload.block_bytes));
    diagnosis.request_bytes =
        ladder.workload.pattern.is_direct().then(|| ladder.workload.block_bytes as f64 / requests);
    let fastest = largest(ladder.visits.iter().map(|visit| visit.throughput()));
    diagnosis.peak_bytes_per_second = ladder.curve.as_ref().map(|curve| curve.peak).or(fastest);
    if let Some(curve) = ladder.curve.as_ref().filter(|_| diagnosis.limit != Limit::Inconclusive) {
        let share = ladder.in_flight_share();
        let in_flight = |at: Estimate| Estimate { value: at.value * share, low: at.low * share, high: at.high * share };
        diagnosis.knee = curve.knee.map(in_flight);
        // Between two depths the curve is drawn straight, which cuts the corner at a full slot table.
        let most =
            gate.map_or(f64::INFINITY, |gate| f64::from(gate.ceiling.value).max(curve.peak / curve.slope).ceil());
        diagnosis.sufficient_depth = curve.sufficient_depth.map(|depth| depth.min(most) * share);
    }
    if diagnosis.limit != Limit::Metadata {
        diagnosis.operation = ladder.operation();
    }
    diagnosis
}
