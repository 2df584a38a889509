//! A server that is pushed too hard: it refuses, or it slows down.

use super::case::Case;
use super::network;
use crate::curve::fall::Fall;
use crate::curve::ladder::Ladder;
use crate::curve::{COLLAPSE_LOSS, Estimate};
use crate::detect::thresholds::FEWEST_REFUSALS;
use crate::diagnosis::checks::{Answer, blame};
use crate::diagnosis::{Cause, Confidence, Diagnosis, Doubt, Limit, phenomena};
use crate::observe::Visit;
use crate::units::{millis, percent, rate, whole};

/// The shallowest visit from which on the server refused, where that cannot be chance.
pub fn first_refusing(ladder: &Ladder) -> Option<&Visit> {
    // A refusal below a depth that was served in full did not come from the load.
    let refusing =
        || ladder.visits.iter().filter(|visit| visit.refusals() > 0 && Some(visit.requests) > served_in_full(ladder));
    let is_kerberos = ladder.mount.as_ref().is_some_and(|mount| mount.stats.uses_kerberos());
    let is_clear = is_kerberos || refusing().count() > 1 || refusing().any(|visit| visit.refusals() >= FEWEST_REFUSALS);
    refusing().min_by_key(|visit| visit.requests).filter(|_| is_clear)
}

fn served_in_full(ladder: &Ladder) -> Option<u32> {
    ladder.rungs.iter().filter(|rung| !rung.refused()).map(|rung| rung.requests).max()
}

pub fn refusals(&Case { ladder, .. }: &Case) -> Option<Answer> {
    let total = ladder.visits.iter().map(Visit::refusals).fold(0, u64::saturating_add);
    let first = match first_refusing(ladder) {
        Some(first) => first,
        None if total == 0 => {
            let most = whole(ladder.rungs.last()?.load);
            return Some(Answer::RulesOut(format!("refusals by the server (with up to {most} requests)")));
        }
        None => return Some(Answer::Suspects(Limit::ServerThrottle, Doubt::FewRefusals(total))),
    };
    // The refused reads pause in the client, so what stays on the wire is what the server accepts.
    let with_the_job = |requests: u32| f64::from(requests) + ladder.beside.round();
    let (low, high) =
        (with_the_job(served_in_full(ladder).unwrap_or(1).min(first.requests)), with_the_job(first.requests));
    let accepted = first.stats.on_wire.unwrap_or(low).floor().clamp(low, (high - 1.0).max(low));
    let how = match served_in_full(ladder) {
        Some(_) => &format!("it takes about {accepted} requests at once, and refuses the rest"),
        None => "it refused requests at every depth",
    };
    let diagnosis = phenomena::refusals(total, ladder.operation(), how).doubting([Doubt::WhoIsThrottled]);
    let diagnosis = diagnosis.because([format!("The refusals began at {high} requests in flight.")]);
    blame(Diagnosis { collapse: Some(Estimate { value: accepted, low, high }), ..diagnosis })
}

pub fn collapse(&Case { ladder, .. }: &Case) -> Option<Answer> {
    let (curve, deepest) = (ladder.curve.as_ref()?, ladder.rungs.last()?);
    let Some(Fall { peak, fallen, kept }) = Fall::confirmed(&ladder.rungs) else {
        let is_open = ladder.has_turned() && ladder.gated().is_none();
        return is_open.then_some(Answer::CannotTell(Doubt::CollapsePast(deepest.load)));
    };
    // Retransmission timeouts also make throughput fall, and they are not the server's doing.
    if network::loss_under_load(ladder).is_some() {
        return Some(Answer::Suspects(Limit::ServerThrottle, Doubt::ServerAddsToTheFall));
    }
    let (collapse, lost) = (curve.collapse, 1.0 - kept.value);
    let most = whole(collapse.map_or(peak.load, |at| at.value));
    let summary = format!("The server throttles: past {most} requests at once, more of them bring less throughput.");
    let (best, from, to) = (rate(peak.throughput()), whole(peak.load), whole(fallen.load));
    let fell = format!("Throughput was {best} with {from} requests, and {} less with {to}.", percent(lost));
    let rose = |(then, now)| format!("The round trip rose from {} to {}.", millis(then), millis(now));
    let confidence = if lost < 2.0 * COLLAPSE_LOSS { Confidence::Medium } else { Confidence::High };
    let diagnosis = Diagnosis::new(Limit::ServerThrottle, confidence, summary)
        .caused_by(Cause::Collapse)
        .because([fell, "A repeat showed the same fall.".into()])
        .because(peak.stats.rtt_ms.zip(fallen.stats.rtt_ms).map(rose))
        .because(network::push_back(ladder))
        .doubting([Doubt::WhoIsThrottled]);
    blame(Diagnosis { collapse, ..diagnosis })
}
