//! Limits that lie in what the job asks for: too little at once, or too little with each request.
//!
//! Each must be earned. The checks before these have found the replies prompt, and `room` must show that there was room.

use super::case::Case;
use super::queues::crowded_out;
use super::room::{self, Room};
use crate::detect::link::{self, LinkState};
use crate::detect::read_ahead::{self, ReadAhead};
use crate::detect::thresholds::{FEW_IN_FLIGHT, FEWEST_TO_COMPARE, MOSTLY_FOREIGN, ONE_STREAM, RESENT_REQUESTS};
use crate::detect::timeouts::resent_share;
use crate::diagnosis::Confidence::{High, Low, Medium};
use crate::diagnosis::checks::{Answer, blame};
use crate::diagnosis::{Cause, Diagnosis, Doubt, Limit};
use crate::host::{Tunable, UNCAPPED_SLOTS};
use crate::observe::{Access, operation_of};
use crate::run::Operation;
use crate::text::count;
use crate::units::{KIB, figure, percent, size, whole};

/// Trouble that proves no limit, and still forbids blaming the job.
pub fn unsound(case: &Case) -> Option<Answer> {
    let (phase, all) = (case.phase, case.phase.interval.all());
    let used = link::usage(case.mount(), &phase.interval, phase.operation, phase.bytes_per_second());
    let resends = all.transmissions.saturating_sub(all.ops);
    let diagnosis = if case.mount().stats.hidden_connections() > 0 {
        let next = "Watch the job on a mount with NFSv3, where this driver counts every connection.";
        let why = "this driver's counters show only a part of the job's requests";
        Diagnosis::inconclusive(Cause::Unaccounted, why, &case.whereabouts(), next)
    } else if resends >= FEWEST_TO_COMPARE && resent_share(&all) >= Some(RESENT_REQUESTS) {
        let evidence = format!("{resends} of {} had to be sent again", count(all.ops as usize, "request"));
        let next = "Look for `not responding` in dmesg, and for a firewall or a server that drops connections.";
        Diagnosis::inconclusive(Cause::Errors, "requests got no reply, or their connection broke", &evidence, next)
    } else if let Some(loss) = case.suspected_loss() {
        let summary = format!("The network may be the limit: it loses packets, and the job gets {}.", case.pace());
        let diagnosis = Diagnosis::new(Limit::Network, Low, summary).caused_by(Cause::Loss).or(case.limit_in_the_job());
        diagnosis
            .because([format!("{loss}."), case.whereabouts()])
            .doubting([Doubt::RoomOnTheServer])
            .next(case.test_of_room())
    } else {
        let full = used.filter(|used| used.state == LinkState::FullWithOthers && !case.is_mostly_elsewhere())?;
        let summary = format!("The link {} is full: other traffic leaves this job {}.", full.name, case.pace());
        Diagnosis::new(Limit::Network, Medium, summary).caused_by(Cause::LinkRate).because([case.whereabouts()])
    };
    blame(diagnosis)
}

pub fn metadata(case: &Case) -> Option<Answer> {
    let interval = Some(&case.phase.interval).filter(|_| case.phase.operation == Operation::Metadata)?;
    let room = room::of(case)?;
    let summary = match interval.opens.filter(|_| interval.has_small_files()) {
        Some(opens) => {
            let files = whole(opens as f64 / interval.seconds);
            format!("Small files are the limit: the job opens {files} a second, and each costs round trips of its own.")
        }
        None => format!("Metadata is the limit: the job waits for {}, and moves little data.", case.pace()),
    };
    let calls =
        interval.calls_by_time().into_iter().filter(|(call, _)| operation_of(call) == Some(Operation::Metadata));
    let calls =
        calls.take(3).map(|(call, row)| format!("{} {call}", whole(row.ops as f64))).collect::<Vec<_>>().join(", ");
    let (by_count, by_time) =
        (case.phase.requests() as f64 / interval.all().ops as f64, interval.time_share(Operation::Metadata));
    let shares = format!(
        "{} of the requests carried no data, and they took {} of the time: {calls}.",
        percent(by_count),
        percent(by_time)
    );
    let lookups = interval.total(|call| matches!(call, "LOOKUP" | "OPEN" | "OPEN_NOATTR"));
    let failed = lookups.errors.filter(|failed| *failed > lookups.ops / 10).map(|failed| {
        let (failed, all) = (whole(failed as f64), whole(lookups.ops as f64));
        format!("{failed} of {all} lookups and opens failed, as they do for a missing file.")
    });
    let is_firm = by_time >= 0.5 && (case.all.in_flight() <= FEW_IN_FLIGHT || room.confidence == High);
    let diagnosis = Diagnosis::new(Limit::Metadata, if is_firm { High } else { Medium }, summary);
    let evidence = [failed, room.evidence, time_elsewhere(case)].into_iter().flatten();
    let diagnosis = diagnosis.because([shares, case.whereabouts()]).because(evidence);
    blame(diagnosis.when(case.is_mostly_elsewhere(), |seldom| seldom.at_most(Medium).or(Limit::Application)))
}

pub fn read_ahead(case: &Case) -> Option<Answer> {
    let (found, depth) = (read_ahead_of(case, Access::Buffered)?, case.phase.in_flight());
    if found.windows < *ONE_STREAM.start() || found.windows > *ONE_STREAM.end() && depth > FEW_IN_FLIGHT {
        return None;
    }
    let (window, reads, pace) = (size(found.window_bytes), figure(depth), case.pace());
    let summary = format!("Read-ahead is the limit: {window} of it keeps {reads} reads in flight, which gives {pace}.");
    let in_flight = size((found.in_flight_bytes / KIB as f64).round() as u64 * KIB);
    let (setting, value) = (Tunable::ReadAhead, found.window_bytes / KIB);
    let evidence =
        format!("The job reads through the page cache, and had {in_flight} in flight; {setting} is {value}.");
    let diagnosis = Diagnosis::new(Limit::ReadAhead, High, summary).because([evidence, case.whereabouts()]);
    // That the window holds the stream is evidence in itself, though the server may be full as well.
    match room::of(case) {
        Some(room) => blame(with_room(case, diagnosis, room)),
        None if depth > FEW_IN_FLIGHT => None,
        None => blame(with_room(case, diagnosis.or(Limit::BeyondClient), Room { confidence: Low, evidence: None })),
    }
}

pub fn application(case: &Case) -> Option<Answer> {
    let mapped = read_ahead_of(case, Access::Mmap);
    // One thread's fault fetches a whole window at once, and the mount then idles while the thread works.
    let idles = case.phase.interval.seconds < 0.7 * case.phase.interval.elapsed_seconds;
    let by_faults = mapped.filter(|mapped| idles && mapped.windows <= *ONE_STREAM.end());
    let room = room::of(case).or(by_faults.map(|_| Room { confidence: Medium, evidence: None }))?;
    let allowed = match (case.sweep.and_then(|sweep| sweep.sufficient_depth), case.client_allows()) {
        (Some(enough), _) => format!("and the mount could take {}", whole(enough)),
        (None, Some(most)) if most >= f64::from(UNCAPPED_SLOTS) => "and the client sets no cap".into(),
        (None, Some(most)) => format!("and the client would let up to {} through", whole(most)),
        (None, None) => "and none has to queue".into(),
    };
    let (depth, noun) = (figure(case.phase.in_flight()), case.noun());
    let summary = format!("The job is the limit: it keeps {depth} {noun} in flight, {allowed}.");
    let faults = mapped.map(|mapped| {
        let window = size(mapped.window_bytes);
        format!("It reads a mapped file: each thread waits for one fault, which fetches up to {window}.")
    });
    let diagnosis = Diagnosis::new(Limit::Application, High, summary).because([case.arithmetic()]);
    let diagnosis = with_room(case, diagnosis.because(case.commits()), room).because(time_elsewhere(case));
    blame(diagnosis.because(faults).when(mapped.is_some(), |mapped| mapped.or(Limit::ReadAhead)))
}

/// Nothing queued in the client, and nothing shows whether requests queued beyond it.
pub fn room_unknown(case: &Case) -> Diagnosis {
    let (depth, noun, pace) = (figure(case.phase.in_flight()), case.noun(), case.pace());
    if let Some(share) = case.phase.interval.other_mounts_share().filter(|share| *share > MOSTLY_FOREIGN) {
        return crowded_out("other mounts load the server more than the job does", share).because([case.whereabouts()]);
    }
    let packing = "The job reads small files. Packing them into large ones helps, whether or not the server is full.";
    let packing = case.phase.interval.has_small_files().then(|| packing.into());
    let diagnosis = if case.all.in_flight() > FEW_IN_FLIGHT {
        let summary = format!(
            "Nothing in the client holds the job back: it gets {pace}, and its {noun} wait for the network or the server."
        );
        let diagnosis = Diagnosis::new(Limit::BeyondClient, Low, summary).because([case.whereabouts()]);
        diagnosis.because(case.when_lighter()).doubting([Doubt::RoomOnTheServer]).next(case.test_of_room())
    } else {
        let why = format!(
            "the job gets {pace} with {depth} {noun} in flight, and either the job or the server may be the limit"
        );
        let same = "A server that is full at this load looks the same as one that has room.".into();
        Diagnosis::inconclusive(Cause::RoomUnknown, &why, &case.whereabouts(), case.test_of_room()).because([same])
    };
    diagnosis.because(packing).or(case.limit_in_the_job()).or(Limit::BeyondClient)
}

fn read_ahead_of(case: &Case, access: Access) -> Option<ReadAhead> {
    read_ahead::in_flight(case.mount(), &case.phase.interval, case.phase.operation)
        .filter(|_| case.access() == Some(access))
}

/// Such a verdict is as firm as the evidence of room.
fn with_room(case: &Case, diagnosis: Diagnosis, room: Room) -> Diagnosis {
    let diagnosis = diagnosis.at_most(room.confidence).because(room.evidence);
    diagnosis.when(case.sweep.is_none(), |unswept| unswept.doubting([Doubt::RoomOnTheServer]).next(case.test_of_room()))
}

fn time_elsewhere(case: &Case) -> Option<String> {
    let share = percent(1.0 - case.all.in_flight());
    case.is_mostly_elsewhere()
        .then(|| format!("Even while it was active, it had no request out for {share} of the time."))
}
