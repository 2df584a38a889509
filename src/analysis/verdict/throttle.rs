//! A server that is pushed too hard: it refuses, or it slows down.

use super::{Case, Check, blame, network};
use crate::analysis::steadiness::Fall;
use crate::analysis::{Cause, Confidence, Estimate, Limit};
use crate::units::{millis, percent, rate};

/// Fewer refusals than this may be one file's delegation or recall.
const FEWEST_REFUSALS: u64 = 3;

pub fn refusals(case: &Case) -> Check {
    let ladder = case.ladder;
    let refusing = || ladder.visits.iter().filter(|visit| visit.refusals() > 0);
    let total = refusing().map(|visit| visit.refusals()).fold(0, u64::saturating_add);
    let clean_up_to = ladder.rungs.iter().filter(|rung| !rung.refused()).map(|rung| rung.requests).max();
    // A refusal below a depth that was served in full did not come from the load.
    let first = refusing().map(|visit| visit.requests).filter(|requests| Some(*requests) > clean_up_to).min();
    let Some(first) = first.filter(|_| total >= FEWEST_REFUSALS || refusing().count() > 1) else {
        return match total {
            0 => Check::RulesOut("refusals by the server".into()),
            _ => Check::Suspects(Limit::ServerThrottle, format!("Why the server refused {total} of the reads.")),
        };
    };
    let summary = match clean_up_to {
        Some(clean) => {
            format!("The server throttles: it serves {clean} requests at once, and refuses some at {first}.")
        }
        None => "The server throttles: it refused reads at every depth.".into(),
    };
    let evidence = vec![
        format!("{total} reads were told to try again later (JUKEBOX or DELAY), from {first} requests up."),
        "Each then pauses in the client, which looks like a full slot table and is not one.".into(),
    ];
    let mut diagnosis = blame(Limit::ServerThrottle, Some(Cause::Refusals), summary, evidence);
    let safe = f64::from(clean_up_to.unwrap_or(first));
    diagnosis.collapse = Some(Estimate { value: safe, low: safe, high: first.into() });
    diagnosis.unknown.push("Whether the server counts this node alone, or all of its clients.".into());
    if ladder.mount.as_ref().is_some_and(|mount| mount.stats.uses_kerberos()) {
        diagnosis.confidence = Confidence::Medium;
    }
    Check::Blames(diagnosis)
}

pub fn collapse(case: &Case) -> Check {
    let ladder = case.ladder;
    let (Some(fall), Some(curve)) = (Fall::of(ladder).filter(Fall::is_confirmed), &ladder.curve) else {
        return Check::Passes;
    };
    // Retransmission timeouts also make throughput fall, and they are not the server's doing.
    if network::loss(ladder).is_some() {
        return Check::Suspects(Limit::ServerThrottle, "Whether the server adds to the fall in throughput.".into());
    }
    let (peak, fallen) = (fall.peak, fall.fallen);
    let summary = format!(
        "The server throttles: past {} requests at once, more of them bring less throughput.",
        curve.collapse.map_or(peak.requests.into(), |collapse| collapse.value)
    );
    let mut evidence = vec![format!(
        "{} at {} requests fell by {} at {}, came back, and fell again.",
        rate(peak.throughput()),
        peak.requests,
        percent(1.0 - fallen.throughput() / peak.throughput()),
        fallen.requests
    )];
    if let Some((then, now)) = peak.stats.rtt_ms.zip(fallen.stats.rtt_ms) {
        evidence.push(format!("The round trip rose from {} to {}.", millis(then), millis(now)));
    }
    evidence.extend(network::push_back(ladder));
    let mut diagnosis = blame(Limit::ServerThrottle, Some(Cause::Collapse), summary, evidence);
    diagnosis.collapse = curve.collapse;
    diagnosis.unknown.push("Whether the server counts this node alone, or all of its clients.".into());
    Check::Blames(diagnosis)
}
