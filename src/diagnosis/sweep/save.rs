//! Buffered writes that end in fsync. The kernel chooses their depth, so they are judged beside direct writes.

use super::case::Case;
use super::stream::HELD_BACK;
use super::validity;
use crate::curve::rung::Rung;
use crate::detect::thresholds::{FEWEST_REFUSALS, WRITER_HELD};
use crate::detect::{link, sync_writes, writeback};
use crate::diagnosis::Confidence::{Low, Medium};
use crate::diagnosis::checks::{Answer, blame, decide};
use crate::diagnosis::write_times::streams_in_words;
use crate::diagnosis::{Cause, Diagnosis, Doubt, Limit, WriteTimes, phenomena};
use crate::host::Mount;
use crate::observe::Interval;
use crate::run::{Operation, Saves};
use crate::text::sentence;
use crate::units::{figure, percent, rate};

/// In order of precedence.
const CHECKS: &[fn(&Save) -> Option<Answer>] =
    &[refusals, sync_option, slow_commits, keeps_up, held, copying, full_link];

const ADD_DIRECT_WRITES: &str =
    "Sweep with --write and without --pattern or --block, which adds direct writes to compare with.";

/// The step with the fewest streams.
struct Save<'a> {
    case: &'a Case<'a>,
    mount: &'a Mount,
    rung: &'a Rung,
    interval: Interval,
    times: WriteTimes,
    /// The verdict on direct writes in requests of a like size, and this save's share of their peak.
    direct: Option<(&'a Diagnosis, f64)>,
}

pub fn diagnose(case: &Case, mount: &Mount, direct: Option<&Diagnosis>) -> Diagnosis {
    let ladder = case.ladder;
    let invalid = [validity::finished(case), validity::counters(case)].into_iter().flatten();
    let Some((rung, times)) = ladder.rungs.first().zip(WriteTimes::of(ladder)) else {
        return decide(invalid, || case.too_few_steps());
    };
    let interval = rung.interval();
    let is_alike = |direct: &&Diagnosis| {
        direct.limit != Limit::Inconclusive
            && direct.request_bytes >= Some(0.5 * interval.request_bytes(Operation::Write))
    };
    let direct = direct.filter(is_alike).and_then(|it| Some((it, rung.throughput() / it.peak_bytes_per_second?)));
    let save = Save { case, mount, rung, interval, times, direct };
    let diagnosis = decide(invalid.chain(CHECKS.iter().filter_map(|check| check(&save))), || unexplained(&save));

    let best = ladder.rungs.iter().max_by(|a, b| a.throughput().total_cmp(&b.throughput())).unwrap_or(rung);
    let most = ladder.rungs.last().filter(|most| most.stats.depth > rung.stats.depth);
    let together = most.map(|most| sentence(&streams_in_words(most.stats.depth, most.throughput())));
    Diagnosis {
        peak_bytes_per_second: Some(best.throughput()),
        request_bytes: Some(save.interval.request_bytes(Operation::Write)),
        ..diagnosis.because(together).at_most(Medium)
    }
}

impl Save<'_> {
    fn gets(&self) -> String {
        streams_in_words(self.rung.stats.depth, self.rung.throughput())
    }

    /// Evidence that the mount had more to give.
    fn room(&self) -> Option<String> {
        let of_most =
            self.case.ladder.rungs.last().map(|most| ("more streams", self.rung.throughput() / most.throughput()));
        let mut others = self.direct.map(|(_, share)| ("direct writes", share)).into_iter().chain(of_most);
        let (other, share) = others.find(|(_, share)| *share < HELD_BACK)?;
        Some(format!("The save got {} of what {other} got.", percent(share)))
    }
}

fn refusals(save: &Save) -> Option<Answer> {
    let refused = save.rung.visits.iter().map(|visit| visit.refusals()).fold(0, u64::saturating_add);
    let diagnosis = phenomena::refusals(refused, Operation::Write, &format!("it refuses writes, and {}", save.gets()));
    blame(Some(diagnosis).filter(|_| refused >= FEWEST_REFUSALS)?)
}

fn sync_option(save: &Save) -> Option<Answer> {
    let found = sync_writes::of(&save.mount.stats, &save.interval)?;
    blame(phenomena::sync_writes(found, &rate(save.rung.throughput())))
}

fn slow_commits(save: &Save) -> Option<Answer> {
    let summary =
        format!("The server's stable storage is the limit: {}, with most of the time in COMMIT.", save.gets());
    let diagnosis = Diagnosis::new(Limit::BeyondClient, Medium, summary).caused_by(Cause::StableStorage);
    blame(Some(diagnosis).filter(|_| save.times.slow_commits)?)
}

fn keeps_up(save: &Save) -> Option<Answer> {
    let (direct, _) = save.direct.filter(|(_, share)| (HELD_BACK..HELD_BACK.recip()).contains(share))?;
    let summary = format!("Buffered writes keep up with direct ones: {}.", save.gets());
    blame(Diagnosis::new(direct.limit, Medium, summary).caused_by(direct.cause))
}

/// A slow server fills the page cache too, and the kernel then holds the writer just the same.
fn held(save: &Save) -> Option<Answer> {
    let saves: Saves = save.rung.visits.iter().filter_map(|visit| visit.saves).sum();
    let share = Some(saves.held_us as f64 / saves.total_us() as f64).filter(|share| *share >= WRITER_HELD)?;
    let found = writeback::at_the_limit(&save.case.ladder.settings, &save.interval, &save.interval);
    let room = save.room();
    if save.rung.gate.is_some() || (room.is_none() && (found.is_none() || save.direct.is_some())) {
        return None;
    }
    let slept = format!("The kernel made the writer sleep for {} of the time.", percent(share));
    let diagnosis = phenomena::writeback(found, &rate(save.rung.throughput())).because([slept]);
    blame(
        diagnosis
            .when(room.is_none(), |unproven| {
                unproven.at_most(Low).doubting([Doubt::RoomOnTheServer]).next(ADD_DIRECT_WRITES)
            })
            .because(room),
    )
}

/// The kernel starts to send only when much is waiting, so copying and sending take turns.
fn copying(save: &Save) -> Option<Answer> {
    let (share, room) = (save.times.copy_share, save.room());
    let summary = format!("This node's CPU is the limit: {}, with much of the time in copying.", save.gets());
    let is_so = share >= HELD_BACK || (room.is_some() && share >= 1.0 - HELD_BACK);
    blame(is_so.then(|| Diagnosis::new(Limit::ClientCpu, Medium, summary).because(room))?)
}

fn full_link(save: &Save) -> Option<Answer> {
    let bytes_per_second = save.rung.throughput();
    phenomena::link(
        link::usage(save.mount, &save.interval, Operation::Write, bytes_per_second)?,
        bytes_per_second,
        None,
    )
}

fn unexplained(save: &Save) -> Diagnosis {
    if save.direct.is_some_and(|(_, share)| share > 1.0) {
        return Diagnosis::new(
            Limit::None,
            Medium,
            format!("Buffered writes are faster than direct ones: {}.", save.gets()),
        );
    }
    let (on_wire, queued) = (figure(save.rung.on_wire()), figure(save.rung.queued()));
    let evidence = format!("it kept {on_wire} requests on the wire, and {queued} queued in the client");
    let why = format!("{}, which does not show what limits it", save.gets());
    let next = match save.direct {
        Some(_) => "Sweep again with a larger --scratch-size or --budget, which allows larger saves.",
        None => ADD_DIRECT_WRITES,
    };
    Diagnosis::inconclusive(Cause::RoomUnknown, &why, &evidence, next).because(save.room())
}
