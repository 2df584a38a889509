//! What the verdict on direct writes gains from the time in COMMIT, and from the saves beside them.

use crate::curve::ladder::Ladder;
use crate::curve::rung::Rung;
use crate::diagnosis::{Cause, Diagnosis, Doubt, Limit, WriteTimes};
use crate::run::Operation;
use crate::statistics::largest;
use crate::units::rate;

/// A server that is full for every call slows WRITEs and COMMITs alike.
const COMMIT_PART_OF_GROWTH: f64 = 0.7;
/// A save whose WRITEs go this many times as fast shows that the path and the server can carry more.
const FASTER_WRITES: f64 = 1.5;
/// Other tenants do not make a whole save this many times as fast.
const FASTER_SAVE: f64 = 2.0;

/// Names the server's stable storage as the cause of a plateau, where it is. `all` are the run's series.
pub fn with_storage(diagnosis: Diagnosis, direct: &Ladder, all: &[Ladder]) -> Diagnosis {
    let is_open = diagnosis.limit == Limit::BeyondClient && diagnosis.cause.is_none();
    let (Some(peak), true) = (diagnosis.peak_bytes_per_second, is_open && direct.workload.pattern.is_direct()) else {
        return diagnosis;
    };
    let by_saves = || {
        let saves = all.iter().find(|ladder| ladder.workload.is_save())?;
        let found = stable_writes_queue(direct, saves, peak).or_else(|| saves_are_faster(direct, saves, peak))?;
        Some([vec![found], diagnosis.evidence.clone()].concat())
    };
    let Some(evidence) = commits_queue(direct).or_else(by_saves) else { return diagnosis };
    let summary = format!("The server's stable storage is the limit: it puts direct writes on disk at {}.", rate(peak));
    let mut diagnosis = Diagnosis { summary, evidence, ..diagnosis }.caused_by(Cause::StableStorage);
    diagnosis.unknown.retain(|doubt| *doubt != Doubt::WhichSideIsFull);
    diagnosis
}

/// All the evidence, since the round trip of a WRITE then tells nothing.
fn commits_queue(ladder: &Ladder) -> Option<Vec<String>> {
    let (light, deep) = (&ladder.rungs.first()?.stats, ladder.rungs.last()?);
    let (in_commits, in_all) = (deep.stats.commit_ms? - light.commit_ms?, deep.stats.latency_ms? - light.latency_ms?);
    let is_so = WriteTimes::at(deep, ladder)?.slow_commits && in_commits >= COMMIT_PART_OF_GROWTH * in_all;
    let times = WriteTimes::of(ladder).filter(|_| is_so)?;
    Some(vec!["More writes in flight only made each wait longer for its COMMIT.".into(), times.in_words()])
}

fn stable_writes_queue(direct: &Ladder, saves: &Ladder, peak: f64) -> Option<String> {
    let (rung, save) = (saves.rungs.first()?, WriteTimes::of(saves)?);
    let sent_per_second = rung.throughput() / save.write_share.max(0.1);
    WriteTimes::of(direct)?.slow_to_store(&save).filter(|_| sent_per_second >= FASTER_WRITES * peak)
}

/// A large save queues its own WRITEs at the server, so their round trip hides how quick they are. Its rate does not.
fn saves_are_faster(direct: &Ladder, saves: &Ladder, peak: f64) -> Option<String> {
    let is_alike =
        |rung: &&Rung| rung.interval().request_bytes(Operation::Write) <= 1.1 * direct.request_bytes() as f64;
    let best = largest(saves.rungs.iter().filter(is_alike).map(Rung::throughput))?;
    (best >= FASTER_SAVE * peak).then(|| {
        format!(
            "A save got {} with WRITEs of the same size. It asks the server to store them only at its end.",
            rate(best)
        )
    })
}
