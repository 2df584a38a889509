//! What is left when nothing else is to blame: a plateau beyond the client, or no limit yet.

use super::case::Case;
use super::{network, validity};
use crate::curve::Curve;
use crate::curve::fall::Fall;
use crate::curve::ladder::Ladder;
use crate::curve::steadiness::Slump;
use crate::diagnosis::Confidence::{High, Low, Medium};
use crate::diagnosis::checks::{Answer, blame};
use crate::diagnosis::{Diagnosis, Doubt, Limit};
use crate::run::{Operation, Pattern, SeriesEnd};
use crate::text::count;
use crate::units::{figure, millis, percent, rate, whole};

/// A last doubling that adds between these shares may be either a plateau or a slow rise.
const BORDERLINE_GAIN: std::ops::Range<f64> = 0.035..0.20;
/// A knee with a greater standard error gets medium confidence.
const ROUGH_KNEE: f64 = 0.075;

pub fn rest(case: &Case) -> Option<Answer> {
    let (ladder, curve) = (case.ladder, case.ladder.curve.as_ref()?);
    let growth = ladder.latency_growth(ladder.rungs.last()?)?;
    let diagnosis = match curve.knee {
        // A plateau needs evidence for itself: requests that take longer under load.
        Some(_) if growth.moved(-1.0) < 1.1 => {
            validity::too_unsteady(ladder, "throughput seemed to level off, but latency did not clearly rise")
        }
        Some(knee) => small_files(ladder, knee.value).unwrap_or_else(|| beyond_client(ladder, curve, knee.value)),
        // Repeats begin only once the climb is over.
        None if case.end == SeriesEnd::Finished || ladder.rungs.last()?.visits.len() > 2 => {
            still_scaling(ladder, curve)
        }
        None => case.too_few_steps(),
    };
    let is_borderline = BORDERLINE_GAIN.contains(&curve.last_gain) && ladder.gated().is_none();
    let is_rough = ladder.latency_growth(ladder.summit()?)?.error > ROUGH_KNEE || Fall::of(&ladder.rungs).is_some();
    blame(diagnosis.when(is_borderline || (ladder.has_turned() && is_rough), |borderline| borderline.at_most(Medium)))
}

fn last_gain(curve: &Curve) -> String {
    format!("The last doubling of the depth added {} to throughput.", percent(curve.last_gain.clamp(0.0, 1.0)))
}

fn beyond_client(ladder: &Ladder, curve: &Curve, knee: f64) -> Diagnosis {
    let (peak, knee) = (rate(curve.peak), whole(knee * ladder.in_flight_share()));
    let summary =
        format!("The limit is beyond the client: throughput levels off at {peak} with {knee} requests in flight.");
    let round_trips = ladder.rungs.last().and_then(|deepest| {
        let (on_wire, then, now) =
            (figure(deepest.on_wire()), millis(ladder.unloaded_rtt_ms()?), millis(deepest.stats.rtt_ms?));
        Some(format!("The client kept {on_wire} requests on the wire, and their round trip rose from {then} to {now}."))
    });
    let evidence = round_trips.into_iter().chain([last_gain(curve)]).chain(network::push_back(ladder));
    Diagnosis::new(Limit::BeyondClient, High, summary).because(evidence).doubting([Doubt::WhichSideIsFull])
}

fn small_files(ladder: &Ladder, knee: f64) -> Option<Diagnosis> {
    let share = ladder.top_interval().time_share(Operation::Metadata);
    let files = ladder
        .at_top(|visit| Some(visit.stats.iops))
        .filter(|_| ladder.workload.pattern == Pattern::SmallFiles && share >= 0.5)?;
    let (files, threads) = (whole(files), whole(knee));
    let summary = format!("Lookups and opens are the limit: {files} files a second, from {threads} threads up.");
    let evidence = format!("{} of the time in NFS requests went to calls that carry no data.", percent(share));
    Some(Diagnosis {
        operation: Operation::Metadata,
        ..Diagnosis::new(Limit::Metadata, High, summary).because([evidence])
    })
}

fn still_scaling(ladder: &Ladder, curve: &Curve) -> Diagnosis {
    let (depth, peak) = (ladder.rungs.last().map_or(0, |rung| rung.stats.depth), rate(curve.peak));
    let summary = format!("No limit was reached: throughput was still rising at depth {depth}, at {peak}.");
    Diagnosis::new(Limit::None, High, summary).because([last_gain(curve)]).doubting([Doubt::PastDepth(depth)]).next(
        match ladder.operation() {
            Operation::Write => {
                "If a job keeps more in flight than this, sweep deeper: --max-depth, and --scratch-size."
            }
            _ => "If a job keeps more reads in flight than this, sweep deeper with --max-depth.",
        },
    )
}

/// A path that is not NFS has a curve, and no counters to explain it.
pub fn device(case: &Case) -> Diagnosis {
    let (ladder, curve) = (case.ladder, case.ladder.curve.as_ref());
    if ladder.visits.is_empty() {
        return case.too_few_steps();
    }
    let found = match curve.map(|curve| (rate(curve.peak), curve.knee)) {
        Some((peak, Some(knee))) => format!("it reaches {peak}, with the knee at depth {}", whole(knee.value)),
        Some((peak, None)) => format!("it was still rising at {peak}"),
        None => "one depth gives no curve".into(),
    };
    let is_firm = ladder.rungs.len() >= 3 && Slump::lasting(ladder).is_none();
    let diagnosis =
        Diagnosis::new(Limit::Device, if is_firm { High } else { Low }, format!("This path is not on NFS: {found}."))
            .because([format!("{} measured, with no NFS counters.", count(ladder.rungs.len(), "depth"))])
            .doubting([Doubt::DeviceOrCpu]);
    Diagnosis { collapse: curve.and_then(|curve| curve.collapse), ..diagnosis }
}
