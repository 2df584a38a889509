//! Limits of a job that show in how long the replies take.

use super::case::Case;
use super::room;
use crate::detect::stalls;
use crate::detect::thresholds::{
    CHANGED, CHANGED_SINCE_MOUNTING, CHANGED_SINCE_THE_BASELINE, FEW_IN_FLIGHT, LOADED, SLOW_REPLY_MS,
    SLOWEST_PATH_BYTES_PER_MS, UNLOADED,
};
use crate::diagnosis::Confidence::{self, High, Low, Medium};
use crate::diagnosis::checks::{Answer, blame};
use crate::diagnosis::{Cause, Diagnosis, Doubt, Limit};
use crate::run::LoadPoint;
use crate::statistics::{ratio, smallest};
use crate::units::{figure, millis, percent, rate, whole};

/// A few requests that are slow say more about those requests than about a queue.
pub const SHALLOW: f64 = 3.0;
/// A round trip that held for less than this may have been luck.
const LASTING_SECONDS: f64 = 1.0;

fn not_the_client(confidence: Confidence, how: &str) -> Diagnosis {
    Diagnosis::new(Limit::BeyondClient, confidence, format!("The limit is beyond the client: {how}."))
}

/// A plateau, which trials can split.
pub fn beyond_client(confidence: Confidence, how: &str) -> Diagnosis {
    let next = "A sweep with --trial tells whether more connections would help.";
    not_the_client(confidence, how).doubting([Doubt::WhichSideIsFull]).next(next)
}

pub fn at_the_plateau(case: &Case) -> Option<Answer> {
    let (depth, peak) = (case.sweep.filter(|sweep| !sweep.gated)?.sufficient_depth?, case.sweep_peak()?);
    let share = case.phase.bytes_per_second() / peak;
    // Well above the sweep's peak, the mount is no longer what the sweep measured.
    if share > UNLOADED || share < 0.9 && case.phase.in_flight() < depth {
        return None;
    }
    let how = format!("the job asks for all that the mount gives, {}", case.pace());
    let swept = format!("The baseline sweep stopped at {}, from {} requests up.", rate(peak), whole(depth));
    blame(beyond_client(if share >= 0.9 { High } else { Medium }, &how).because([case.whereabouts(), swept]))
}

/// More requests in flight made each one slower, so they queue beyond the client.
pub fn slower_under_load(case: &Case) -> Option<Answer> {
    let (slowdown, lighter) = (case.slowdown()?, case.lighter?);
    let on_wire = case.phase.server_load();
    let gained_nothing = lighter.load.is_none_or(|load| slowdown >= 0.8 * on_wire / load.server_load);
    let is_clear = slowdown >= LOADED && (on_wire > SHALLOW || gained_nothing);
    let diagnosis = if is_clear && room::measured(case).is_none() {
        beyond_client(Medium, &format!("at {}, more {} only wait longer", case.pace(), case.noun()))
    } else if room::of(case).is_none() {
        let (pace, rise) = (case.pace(), percent(slowdown - 1.0));
        let how = format!(
            "at {pace}, the job's {} have begun to queue in the network or the server, and take {rise} longer",
            case.noun()
        );
        beyond_client(Low, &how).or(case.limit_in_the_job())
    } else {
        return None;
    };
    blame(diagnosis.because([case.whereabouts()]).because(case.when_lighter()))
}

/// More requests in flight brought nothing. A slow spell looks the same, so this comes after the evidence of room.
pub fn no_faster_when_deeper(case: &Case) -> Option<Answer> {
    let deeper = case.deeper().filter(|deeper| case.gain(deeper) < UNLOADED && !deeper.in_baseline)?;
    let how = format!("the job gets {}, and got no more with more {} in flight", case.pace(), case.noun());
    blame(beyond_client(Low, &how).because([case.whereabouts(), case.gave(deeper)]).or(case.limit_in_the_job()))
}

/// A job that has run much faster with such requests is not slow for want of more of them.
pub fn slower_than_before(case: &Case) -> Option<Answer> {
    let (rtt_ms, flow, noun) = (case.phase.rtt_ms(), case.phase.flow, case.noun());
    // A queue that builds up also slows the replies, but not their rate.
    let faster = case.own_loads().filter(|load| {
        load.point.seconds >= LASTING_SECONDS && load.point.requests_per_second >= LOADED * flow.requests_per_second
    });
    let here = smallest(faster.filter_map(|load| load.rtt_ms())).filter(|ms| rtt_ms >= CHANGED * ms);
    let earlier = case.baseline_rtt_ms().filter(|ms| rtt_ms >= CHANGED_SINCE_THE_BASELINE * ms);
    let (times, least_ms) = CHANGED_SINCE_MOUNTING;
    let usual = case.earlier_rtt_ms().filter(|ms| rtt_ms >= least_ms.max(times * ms) && room::measured(case).is_none());
    let seen = [(earlier, "in the baseline"), (here, "at their best"), (usual, "before the watch")];
    let (best_ms, when) = seen.into_iter().find_map(|(ms, when)| Some((ms.filter(|ms| *ms > 0.0)?, when)))?;
    let how = format!("its {noun} take {} times as long as {when}", figure(rtt_ms / best_ms));
    let at_best = format!("The round trip of such {noun} was {} {when}.", millis(best_ms));
    let diagnosis = not_the_client(Low, &how).because([case.whereabouts(), at_best]);
    blame(diagnosis.or(case.limit_in_the_job()).doubting([Doubt::WhySlower]))
}

/// A quick stretch between slow ones does not show that the mount is prompt. Silences too short for a pause look so.
pub fn often_slower(case: &Case) -> Option<Answer> {
    let (rtt_ms, flow, noun) = (case.phase.rtt_ms(), case.phase.flow, case.noun());
    let is_no_faster = |point: &LoadPoint| point.requests_per_second <= UNLOADED * flow.requests_per_second;
    let sum = |figure: fn(&LoadPoint) -> f64| -> f64 {
        case.own_loads().map(|load| load.point).filter(is_no_faster).map(|point| figure(&point) * point.seconds).sum()
    };
    let mean_ms = ratio(1000.0 * sum(|point| point.on_wire), sum(|point| point.requests_per_second))?;
    let times = ratio(mean_ms, rtt_ms).filter(|times| *times >= LOADED && room::of(case).is_some())?;
    let how = format!("the job's {noun} are often slow, and on average take {} times their best", figure(times));
    let spread = format!("The round trip was {} at its best, and {} on average.", millis(rtt_ms), millis(mean_ms));
    blame(not_the_client(Low, &how).because([spread]).or(case.limit_in_the_job()).doubting([Doubt::WhySlower]))
}

/// Silences that fall evenly among the samples leave every mean the same, so this looks at the whole watch.
pub fn often_silent(case: &Case) -> Option<Answer> {
    let (silent, all) = stalls::short_silences(case.context.timeline).filter(|_| !case.is_mostly_elsewhere())?;
    let how = "the replies often stop for a part of a second";
    let seen = format!("In {silent} of {all} samples, requests were waiting over twice as long as usual.");
    let diagnosis = not_the_client(Low, how).because([seen, case.whereabouts()]).or(case.limit_in_the_job());
    blame(diagnosis.doubting([Doubt::WhoPaused, Doubt::RoomOnTheServer]).next(case.test_of_room()))
}

/// A few requests that each take very long.
pub fn slow_replies(case: &Case) -> Option<Answer> {
    let (depth, rtt_ms) = (case.all.in_flight(), case.all.rtt_ms()?);
    let waited_ms = rtt_ms - depth.max(1.0) * case.phase.request_bytes() / SLOWEST_PATH_BYTES_PER_MS;
    if depth > FEW_IN_FLIGHT || waited_ms < SLOW_REPLY_MS || room::measured(case).is_some() {
        return None;
    }
    let how = format!("each request takes {} to be answered, with only {} in flight", millis(rtt_ms), figure(depth));
    let diagnosis = not_the_client(Medium, &how).caused_by(Cause::SlowReplies).because([case.whereabouts()]);
    blame(diagnosis.doubting([Doubt::RoomOnTheServer]).next(case.test_of_room()))
}
