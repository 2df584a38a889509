//! How the time of a write series divides between WRITE and COMMIT.

use schemars::JsonSchema;
use serde::Serialize;

use crate::curve::ladder::Ladder;
use crate::curve::rung::Rung;
use crate::detect::commits;
use crate::detect::thresholds::{SLOW_COMMIT, SLOW_COMMIT_MS};
use crate::observe::{Interval, mean_ms};
use crate::run::{Operation, Saves};
use crate::statistics::ratio;
use crate::text::count;
use crate::units::{millis, percent, rate, size};

/// Near the peak of direct writes, or for the fewest streams. The shares run from 0 to 1, and add up to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct WriteTimes {
    /// Whether each write was one WRITE that the server had to store before it answered. Otherwise a COMMIT asks for that.
    pub stable: bool,
    /// The mean round trip of a WRITE.
    pub write_ms: f64,
    /// `null` where there was no COMMIT.
    pub commit_ms: Option<f64>,
    pub writes_per_commit: Option<f64>,
    /// The writers' time in which they waited for WRITEs.
    pub write_share: f64,
    pub commit_share: f64,
    /// Their time in copying data into the page cache; 0 for direct writes.
    pub copy_share: f64,
    /// The size of each file of a buffered series.
    pub file_bytes: Option<u64>,
    /// Whether the COMMITs waited for the server's disks.
    pub slow_commits: bool,
    #[serde(skip)]
    request_bytes: f64,
    #[serde(skip)]
    unloaded_write_ms: Option<f64>,
}

impl WriteTimes {
    /// `None` for reads, and without NFS counters.
    pub fn of(ladder: &Ladder) -> Option<Self> {
        let is_whole = |rung: &&Rung| rung.stats.block_bytes == ladder.workload.block_bytes;
        let rung = match ladder.workload.is_save() {
            true => ladder.rungs.first(),
            false => ladder.top().find(is_whole).or(ladder.top().next()),
        };
        Self::at(rung?, ladder)
    }

    pub fn at(rung: &Rung, ladder: &Ladder) -> Option<Self> {
        let interval: Interval = Some(rung.interval()).filter(|_| ladder.operation() == Operation::Write)?;
        let (writes, commits) = (interval.carriers(Operation::Write), interval.calls.get("COMMIT"));
        let writers_ms: f64 = rung.visits.iter().map(|visit| visit.engine.latency_us as f64 / 1000.0).sum();
        let saves: Saves = rung.visits.iter().filter_map(|visit| visit.saves).sum();
        let copy_share = ratio(saves.copying_us as f64 / 1000.0, writers_ms)?.min(1.0);
        let in_commits = commits.map_or(0.0, |row| row.execute_ms as f64 / writers_ms);
        let commit_share = in_commits.min(1.0 - copy_share);
        Some(Self {
            stable: ladder.workload.pattern.is_direct() && rung.requests == rung.stats.depth,
            write_ms: mean_ms(writes.rtt_ms, &writes)?,
            commit_ms: commits.and_then(|row| mean_ms(row.rtt_ms, row)),
            writes_per_commit: commits.map(|row| writes.ops as f64 / row.ops as f64),
            write_share: 1.0 - copy_share - commit_share,
            commit_share,
            copy_share,
            file_bytes: saves.bytes.checked_div(saves.files),
            slow_commits: commits::slow(&interval, &interval).is_some(),
            request_bytes: interval.request_bytes(Operation::Write),
            unloaded_write_ms: ladder.rungs.first()?.stats.rtt_ms,
        })
    }

    /// Evidence that the server is slow to store each of these writes, beside the unstable ones of a save.
    pub fn slow_to_store(&self, save: &Self) -> Option<String> {
        let is_fair = self.stable && save.request_bytes >= 0.9 * self.request_bytes;
        let stable_ms =
            self.unloaded_write_ms.filter(|ms| is_fair && *ms >= SLOW_COMMIT_MS.max(SLOW_COMMIT * save.write_ms))?;
        let (stable, unstable) = (millis(stable_ms), millis(save.write_ms));
        Some(format!("A stable WRITE took {stable} with no load, and one that the server may cache took {unstable}."))
    }

    /// A sentence on the slow stable storage that any of a run's series show.
    pub fn slow_storage(all: &[Self]) -> Option<String> {
        let by_commits = |times: &Self| {
            let (commit, write) = (millis(times.commit_ms.filter(|_| times.slow_commits)?), millis(times.write_ms));
            Some(format!("A COMMIT took {commit}, and a WRITE took {write}."))
        };
        let save = all.iter().find(|times| times.file_bytes.is_some());
        all.iter().find_map(|times| by_commits(times).or_else(|| times.slow_to_store(save?)))
    }

    /// Whole sentences, which say what kind of write was measured.
    pub fn in_words(&self) -> String {
        let write = millis(self.write_ms);
        let calls = match self.commit_ms.zip(self.writes_per_commit) {
            _ if self.stable => {
                return format!("Each write is one stable WRITE of {write}: the server stores it, and then answers.");
            }
            None => format!("A WRITE took {write}. The server stored each at once, so no COMMIT was needed."),
            Some((commit_ms, each)) => {
                // The kernel counts whole milliseconds.
                let commit = if commit_ms < 1.0 { "under 1 ms".into() } else { millis(commit_ms) };
                let each = count(each.round().max(1.0) as usize, "unstable WRITE");
                format!("A WRITE took {write}, and a COMMIT after every {each} took {commit}.")
            }
        };
        let is_divided = self.file_bytes.is_some() || self.commit_ms.is_some();
        if is_divided { format!("{} {calls}", self.shares_in_words()) } else { calls }
    }

    pub fn shares_in_words(&self) -> String {
        let in_calls = format!("{} in WRITE and {} in COMMIT", percent(self.write_share), percent(self.commit_share));
        match self.file_bytes.map(size) {
            Some(file) => format!("Saving {file} spent {} of its time copying, {in_calls}.", percent(self.copy_share)),
            None => format!("The time of direct writes was {in_calls}."),
        }
    }
}

/// `one stream saves at 1.20 GB/s`, or `8 streams together save at 3.10 GB/s`.
pub fn streams_in_words(streams: u32, bytes_per_second: f64) -> String {
    match streams {
        1 => format!("one stream saves at {}", rate(bytes_per_second)),
        _ => format!("{streams} streams together save at {}", rate(bytes_per_second)),
    }
}
