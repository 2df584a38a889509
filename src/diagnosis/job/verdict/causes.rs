//! Causes that make a job look shallow or slow, whatever it asks for: a mount's settings, and trouble on the server.

use super::case::Case;
use super::room;
use crate::detect::link::{self, LinkState};
use crate::detect::thresholds::{FEW_IN_FLIGHT, RECOVERY_SHARE, RESENT_REQUESTS};
use crate::detect::{commits, read_ahead, recovery, slots, storage, sync_writes, timeouts, writeback};
use crate::diagnosis::Confidence::{High, Medium};
use crate::diagnosis::checks::{Answer, blame};
use crate::diagnosis::{Cause, Diagnosis, Doubt, Limit, phenomena};
use crate::host::Tunable;
use crate::observe::{Interval, Timeline};
use crate::run::{Operation, Pause};
use crate::statistics::largest;
use crate::text::count;
use crate::units::{figure, millis, percent, size, whole};

/// The loop outlasts any phase, and may leave the job no request at all, so this looks at the whole watch.
pub fn state_recovery(timeline: &Timeline, total: &Interval) -> Option<Diagnosis> {
    let recovery::Recovery { call, share, per_second, time_share } =
        recovery::looping(total).filter(|_| recovery::lasts(&timeline.spans))?;
    let summary = format!("NFSv4 state recovery is looping: it makes {} of the calls on this mount.", percent(share));
    let made = format!("The client sent {} such calls a second, mostly {call}.", whole(per_second));
    let waits = "Other calls wait in the client while it recovers its opens and locks.".into();
    let confidence = if time_share >= RECOVERY_SHARE { High } else { Medium };
    let diagnosis = Diagnosis::new(Limit::StateRecovery, confidence, summary).because([made, waits]);
    Some(Diagnosis { operation: Operation::Metadata, ..diagnosis.doubting([Doubt::WhatLostTheState]) })
}

pub fn short_timeo(case: &Case) -> Option<Answer> {
    let short = timeouts::short(&case.mount().stats, &case.phase.interval);
    let short = short.filter(|short| short.resent_share >= RESENT_REQUESTS)?;
    let (timeo, took, call) = (millis(short.timeo_ms), millis(short.ms), short.call);
    let summary = format!("The mount's timeo is too short: it waits {timeo} for a reply, and a {call} takes {took}.");
    let resent = format!("{} of these requests had to be sent again.", percent(short.resent_share.min(1.0)));
    let diagnosis = Diagnosis::new(Limit::MountOption, Medium, summary).caused_by(Cause::ShortTimeo);
    blame(
        diagnosis
            .because([resent, "Each one that is sent again adds to the server's load.".into()])
            .or(Limit::BeyondClient),
    )
}

pub fn sync_writes(case: &Case) -> Option<Answer> {
    let is_shallow_write = case.phase.operation == Operation::Write && case.phase.in_flight() <= FEW_IN_FLIGHT;
    let found = sync_writes::of(&case.mount().stats, &case.phase.interval).filter(|_| is_shallow_write)?;
    let gathered = "Without it, the client gathers writes in its cache, and sends many large ones at once.".into();
    let diagnosis = phenomena::sync_writes(found, &case.pace());
    let diagnosis = diagnosis.because([case.arithmetic(), gathered]).because(case.commits());
    blame(diagnosis.when(stable_storage(case).is_some(), |slow| slow.or(Limit::BeyondClient).at_most(Medium)))
}

/// A read is counted when it returns, which may be in another phase, so this looks at the whole watch.
pub fn overfetch(case: &Case) -> Option<Answer> {
    let (mount, phase) = (case.mount(), case.phase);
    let found = read_ahead::overfetch(mount, case.context.total).filter(|_| phase.operation == Operation::Read)?;
    if case.is_mostly_elsewhere() {
        return None;
    }
    let summary =
        format!("Read-ahead is too large for this job: it fetches {} times what the job reads.", figure(found.times()));
    let (fetched, used) = (size(found.fetched_bytes), size(found.used_bytes));
    let setting = mount.read_ahead_kb.map(|kb| format!(" {} is {kb}.", Tunable::ReadAhead)).unwrap_or_default();
    let evidence = format!("The server sent {fetched}, and the job read {used} of it.{setting}");
    let used = link::usage(mount, &phase.interval, phase.operation, phase.bytes_per_second());
    let full = used.filter(|used| used.state == LinkState::Full);
    let diagnosis = Diagnosis::new(Limit::ReadAhead, Medium, summary)
        .caused_by(Cause::Overfetch)
        .because([evidence, case.whereabouts()])
        .because(full.map(|full| format!("The data that is fetched fills the link {}.", full.name)))
        .doubting([Doubt::MappedReads]);
    blame(diagnosis.when(full.is_some(), |full| full.or(Limit::Network)))
}

pub fn stable_storage(case: &Case) -> Option<Answer> {
    let (interval, total) = (&case.phase.interval, case.context.total);
    // One COMMIT stands for all the writes before it, so a job that waits for it has not asked for too little.
    let by_commits = commits::slow(interval, total).map(|slow| {
        let (commit, write, each) = (millis(slow.commit_ms), millis(slow.write_ms), slow.writes_each.round() as usize);
        format!(
            "A WRITE took {write}, and a COMMIT took {commit}. One COMMIT followed every {}.",
            count(each.max(1), "WRITE")
        )
    });
    let by_changes = || {
        let slow = storage::slow(interval, total)?;
        let (call, took, quick) = (slow.call, millis(slow.ms), millis(slow.quick_ms));
        Some(format!("A {call} took {took}, while calls that change nothing took {quick}."))
    };
    let evidence = by_commits.or_else(by_changes)?;
    let summary = "The server's stable storage is the limit: the job waits for it to put changes on disk.";
    let diagnosis = Diagnosis::new(Limit::BeyondClient, Medium, summary).caused_by(Cause::StableStorage);
    blame(diagnosis.because([evidence]).doubting([Doubt::MoreFilesAtOnce]))
}

pub fn writeback(case: &Case) -> Option<Answer> {
    let is_unqueued_write = case.phase.operation == Operation::Write && !slots::has_queue(&case.all);
    let found = writeback::at_the_limit(case.context.settings, &case.phase.interval, case.context.total);
    let found = found.filter(|_| is_unqueued_write)?;
    match room::measured(case) {
        Some(room) => blame(phenomena::writeback(Some(found), &case.pace()).because(room.evidence)),
        None => Some(Answer::Suspects(Limit::Writeback, Doubt::WritebackLimit(found.limit.bytes))),
    }
}

/// `share` is their part of the time in which the mount had work.
pub fn pauses(pauses: &[Pause], share: f64) -> Diagnosis {
    let summary =
        format!("The server's pauses hold the job up: it answered nothing for {} of the time.", percent(share));
    let longest = millis(1000.0 * largest(pauses.iter().map(|pause| pause.seconds)).unwrap_or(0.0));
    let evidence = format!("Requests waited through {}, of up to {longest}.", count(pauses.len(), "pause"));
    let diagnosis = Diagnosis::new(Limit::BeyondClient, High, summary).caused_by(Cause::Pauses);
    diagnosis.because([evidence]).doubting([Doubt::WhoPaused])
}
