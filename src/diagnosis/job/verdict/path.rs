//! Limits of a job on the way from its CPU to the server: a quota, a connection's worker, a bad connection, and loss.
//!
//! A bad connection and loss fill a slot table too, so these checks come before that one.

use super::case::Case;
use crate::detect::loss::{Loss, TimeOuts};
use crate::detect::{self, connections, cpu};
use crate::diagnosis::Confidence::Medium;
use crate::diagnosis::checks::{Answer, blame};
use crate::diagnosis::{Diagnosis, Doubt, Limit, phenomena};
use crate::units::{percent, whole};

/// The requests on a stuck connection never end, so they are in no phase: this looks at the whole watch.
pub fn stuck_connection(case: &Case) -> Option<Answer> {
    blame(phenomena::stuck_connection(&connections::stuck(case.context.total)?))
}

pub fn slow_connection(case: &Case) -> Option<Answer> {
    let slow = connections::slow(&case.phase.interval).filter(|_| !case.is_mostly_elsewhere())?;
    // The finding gives the figure of the whole watch, and the two should agree.
    let slow = connections::slow(case.context.total).unwrap_or(slow);
    blame(phenomena::slow_connection(&slow, &case.pace()).because([case.whereabouts()]))
}

/// Loss holds up only a job that waits for its requests.
pub fn loss(case: &Case) -> Option<Answer> {
    let interval = &case.phase.interval;
    let Some(loss) = detect::loss::costly(interval, case.phase.operation).filter(|_| !case.is_mostly_elsewhere())
    else {
        return Some(Answer::CannotTell(Doubt::CostOfLoss(detect::loss::signs(interval).next()?)));
    };
    blame(phenomena::loss(loss, case.phase.bytes_per_second()).because([case.whereabouts()]))
}

/// The time-outs fall unevenly, and so split one load into several phases: this looks at the whole watch.
pub fn time_outs(case: &Case) -> Option<Answer> {
    let (total, operation) = (case.context.total, case.phase.operation);
    let found = detect::loss::time_outs(total).filter(|_| !case.is_mostly_elsewhere())?;
    let TimeOuts { count, segment_share, time_share } = found;
    let (count, time_share) = (whole(count), percent(time_share));
    let evidence = vec![
        format!("TCP had to send {count} requests again, because they or their replies were lost."),
        format!("Each waited for 200 ms or more, which is at least {time_share} of the job's time in requests."),
    ];
    let diagnosis = phenomena::loss(Loss::Resent(segment_share), total.bytes_per_second(operation));
    let summary =
        "The network is the limit: it loses packets, and the job waits each time for TCP to send again.".into();
    blame(Diagnosis { summary, evidence, ..diagnosis }.or(case.limit_in_the_job()))
}

/// TCP doubles its wait each time that it loses the same segment, so heavy loss makes pauses of its own.
pub fn unless_from_loss(pauses: Diagnosis, case: &Case) -> Diagnosis {
    let Some(loss) = case.suspected_loss() else {
        let sign = detect::loss::signs(case.context.total).next().map(Doubt::CostOfLoss);
        return pauses.when(sign.is_some(), |lossy| lossy.or(Limit::Network).at_most(Medium)).doubting(sign);
    };
    let paused = percent(case.context.timeline.paused_share());
    let summary = format!("The network is the limit: it loses packets, and no reply came for {paused} of the time.");
    let evidence = vec![format!("{loss}."), "TCP waits twice as long each time that it loses the same packet.".into()];
    Diagnosis { summary, evidence, ..phenomena::loss(loss, case.phase.bytes_per_second()) }.or(pauses.limit)
}

/// A job that is often stopped leaves a session part empty, which passes for a small grant. Other ceilings are known.
pub fn client_cpu(case: &Case) -> Option<Answer> {
    if case.full_gate().is_some_and(|gate| !gate.is_server_grant()) {
        return None;
    }
    let saturation = cpu::quota(&case.phase.interval).or_else(|| cpu::receiver(&case.phase.interval))?;
    blame(phenomena::client_cpu(saturation, &case.pace()).because([case.whereabouts()]))
}
