//! The verdict on a watched job: each phase is judged by a list of checks, and the limit that took longest wins.

mod case;
mod causes;
mod demand;
mod path;
mod queues;
mod replies;
mod room;
mod unjudged;

pub use case::Context;
pub use unjudged::{only_around_pauses, unjudged};

use self::case::Case;
use super::figures::{JobLoad, LimitShare};
use crate::detect::slots::Gate;
use crate::detect::thresholds::{FOREIGN_SHARE, PAUSED_SHARE};
use crate::diagnosis::checks::{Answer, blame, decide};
use crate::diagnosis::words::requests_of;
use crate::diagnosis::{Confidence, Diagnosis, Doubt, Limit, phenomena};
use crate::observe::Phase;
use crate::run::{BaselineFigures, Operation};
use crate::statistics::largest;
use crate::text::name_of;
use crate::units::percent;

/// In order of precedence: what makes needless load, what queues, what is slow, and only then what the job asks for.
const CHECKS: &[fn(&Case) -> Option<Answer>] = &[
    path::stuck_connection,
    |case| blame(causes::state_recovery(case.context.timeline, case.context.total)?),
    queues::refusals,
    causes::short_timeo,
    causes::overfetch,
    queues::link,
    path::slow_connection,
    path::loss,
    path::time_outs,
    path::client_cpu,
    queues::full_slots,
    queues::unexplained,
    causes::sync_writes,
    causes::stable_storage,
    causes::writeback,
    replies::at_the_plateau,
    queues::busy_kernel,
    replies::slower_under_load,
    replies::slower_than_before,
    replies::slow_replies,
    demand::unsound,
    replies::often_silent,
    replies::often_slower,
    demand::metadata,
    demand::read_ahead,
    demand::application,
    replies::no_faster_when_deeper,
];
/// A limit that took this much of the waiting is named beside the main one.
const NAMED_SHARE: f64 = 0.25;
/// A verdict on fewer requests than this is a hint.
const FEWEST_REQUESTS: u64 = 20;

pub struct Verdict {
    pub diagnosis: Diagnosis,
    pub load: JobLoad,
    pub limits: Vec<LimitShare>,
}

/// `None` where there is no phase.
pub fn judge(phases: &[Phase], context: &Context) -> Option<Verdict> {
    let cases: Vec<Case> = phases.iter().map(|phase| Case::new(phase, phases, context)).collect();
    let diagnoses: Vec<Diagnosis> = cases.iter().map(diagnose).collect();
    let mut limits = limit_shares(phases, &diagnoses);
    let main = *limits.first()?;
    let is_main = |diagnosis: &Diagnosis| (diagnosis.limit, diagnosis.operation) == (main.limit, main.operation);
    let (case, mut diagnosis) = cases.iter().zip(diagnoses).find(|(_, diagnosis)| is_main(diagnosis))?;

    for other in limits[1..].iter().filter(|other| other.share >= NAMED_SHARE && other.limit != Limit::Inconclusive) {
        let (share, limit, noun) = (percent(other.share), name_of(other.limit), requests_of(other.operation));
        let evidence = format!("For {share} of the time with requests out, the verdict on its {noun} was {limit}.");
        diagnosis = diagnosis.because([evidence]).or(other.limit);
    }
    let mut diagnosis = beside_pauses(diagnosis, case, &mut limits);
    add_figures(&mut diagnosis, case, phases);
    let is_of_a_named_server = |baseline: &BaselineFigures| baseline.server.is_some();
    let rests_on_the_baseline = case.loads.iter().any(|load| load.in_baseline);
    let unnamed = rests_on_the_baseline && !context.baseline.is_some_and(is_of_a_named_server);
    let (requests, others) = (case.phase.interval.all().ops, case.phase.interval.other_mounts_share());
    let few = (requests < FEWEST_REQUESTS).then_some(Doubt::FewRequests(requests));
    let diagnosis = diagnosis
        .when(main.share < 1.0 - NAMED_SHARE, |one_of_several| one_of_several.at_most(Confidence::Medium))
        .doubting(few.or(others.filter(|share| *share > FOREIGN_SHARE).map(Doubt::OtherMounts)))
        .doubting(unnamed.then_some(Doubt::BaselineServer))
        .doubting(phenomena::hidden_queues(case.mount()));
    Some(Verdict { diagnosis, load: case.load(), limits })
}

/// The phases leave the pauses out. Where those take much time, a verdict against the job, or a weak one, gives way.
fn beside_pauses(between: Diagnosis, case: &Case, limits: &mut Vec<LimitShare>) -> Diagnosis {
    let (timeline, operation) = (case.context.timeline, between.operation);
    let (share, blames_the_job) =
        (timeline.paused_share(), matches!(between.limit, Limit::Application | Limit::Metadata));
    let rates =
        format!("The job got {} between the pauses, and {} with them.", case.pace_between_pauses(), case.pace());
    if share < PAUSED_SHARE {
        let at_most = if share > 0.0 && blames_the_job { Confidence::Medium } else { Confidence::High };
        return between.because((share >= 0.01).then_some(rates)).at_most(at_most);
    }
    let pauses = path::unless_from_loss(causes::pauses(&timeline.pauses, share), case);
    limits.iter_mut().for_each(|limit| limit.share *= 1.0 - share);
    match limits.iter_mut().find(|met| (met.limit, met.operation) == (pauses.limit, operation)) {
        Some(met) => met.share += share,
        None => limits.push(LimitShare { limit: pauses.limit, operation, share }),
    }
    limits.sort_by(|a, b| b.share.total_cmp(&a.share));
    if !blames_the_job && between.confidence > Confidence::Low {
        return between.because([rates]).or(Limit::BeyondClient).at_most(Confidence::Medium);
    }
    let pauses = Diagnosis { operation, ..pauses.because([rates, case.whereabouts()]) };
    pauses.when(between.limit != Limit::Inconclusive, |pauses| pauses.or(between.limit))
}

fn diagnose(case: &Case) -> Diagnosis {
    let diagnosis = decide(CHECKS.iter().filter_map(|check| check(case)), || demand::room_unknown(case));
    Diagnosis { operation: case.phase.operation, ..diagnosis }
}

fn limit_shares(phases: &[Phase], diagnoses: &[Diagnosis]) -> Vec<LimitShare> {
    let all: f64 = phases.iter().map(Phase::weight).sum();
    let mut limits: Vec<LimitShare> = Vec::new();
    for (phase, &Diagnosis { limit, operation, .. }) in phases.iter().zip(diagnoses) {
        let share = phase.weight() / all;
        match limits.iter_mut().find(|met| (met.limit, met.operation) == (limit, operation)) {
            Some(met) => met.share += share,
            None => limits.push(LimitShare { limit, operation, share }),
        }
    }
    limits.sort_by(|a, b| b.share.total_cmp(&a.share));
    limits
}

fn add_figures(diagnosis: &mut Diagnosis, case: &Case, phases: &[Phase]) {
    let phase = case.phase;
    let sustained = phases.iter().filter(|other| other.weight() >= NAMED_SHARE * phase.weight());
    let data_rate = |other: &Phase| match phase.operation {
        Operation::Metadata => {
            other.interval.bytes_per_second(Operation::Read) + other.interval.bytes_per_second(Operation::Write)
        }
        operation => other.interval.bytes_per_second(operation),
    };
    diagnosis.peak_bytes_per_second =
        largest(sustained.map(data_rate)).map(|rate| rate * (1.0 - case.context.timeline.paused_share()));
    let unqueued_ms = room::of(case).and(phase.flow.latency_ms()).filter(|_| phase.flow.queued < 0.5);
    diagnosis.unloaded_latency_ms = unqueued_ms.or(case.lighter.map(|lighter| lighter.rtt_ms));
    diagnosis.ceiling = diagnosis.ceiling.or(Gate::configured(case.mount()).map(|gate| gate.ceiling));
    diagnosis.sufficient_depth = case.sweep.and_then(|sweep| sweep.sufficient_depth);
    diagnosis.request_bytes = Some(phase.request_bytes()).filter(|bytes| *bytes > 0.0);
}
