//! A whole sweep's plan: its workloads, and how they share the time.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::StepOrder;
use crate::run::{Pattern, Workload};
use crate::units::{KIB, MIB};

/// Blocks from this size up are read in order, as a loader reads them; smaller ones at random.
const SEQUENTIAL_FROM_BYTES: u64 = 128 * KIB;
/// What `cp` and `cat` read at a time.
const STREAM_BLOCK_BYTES: u64 = 128 * KIB;
const SERIES_BUDGET: Duration = Duration::from_secs(60);
const STREAM_BUDGET: Duration = Duration::from_secs(10);
const TRIALS_BUDGET: Duration = Duration::from_secs(55);

/// The series that `--block` and `--pattern` ask for, without repeats.
pub fn workloads(blocks: &[u64], patterns: &[Pattern]) -> Vec<Workload> {
    let usual_block = |pattern| match pattern {
        Pattern::Sequential => MIB,
        Pattern::Random => 4 * KIB,
        _ => STREAM_BLOCK_BYTES,
    };
    let usual_pattern = |block| if block >= SEQUENTIAL_FROM_BYTES { Pattern::Sequential } else { Pattern::Random };
    let any_direct = patterns.iter().any(|pattern| pattern.is_direct());
    let with_blocks = |pattern: &Pattern| {
        let own =
            if blocks.is_empty() || (any_direct && !pattern.is_direct()) { &[usual_block(*pattern)] } else { blocks };
        own.iter().map(|block| (*pattern, *block)).collect::<Vec<_>>()
    };
    let pairs: Vec<(Pattern, u64)> = match (blocks, patterns) {
        ([], []) => [Pattern::Sequential, Pattern::Random, Pattern::Buffered].iter().flat_map(with_blocks).collect(),
        (_, []) => blocks.iter().map(|block| (usual_pattern(*block), *block)).collect(),
        _ => patterns.iter().flat_map(with_blocks).collect(),
    };
    let is_first = |(index, pair): &(usize, &(Pattern, u64))| !pairs[..*index].contains(pair);
    pairs
        .iter()
        .enumerate()
        .filter(is_first)
        .map(|(_, &(pattern, block_bytes))| Workload::reads(pattern, block_bytes))
        .collect()
}

/// The time that these series, and trials after them, get without `--budget`. A settled answer needs far less.
pub fn default_budget(workloads: &[Workload], with_trials: bool) -> Duration {
    let is_stream = |workload: &&Workload| workload.pattern == Pattern::Buffered;
    let streams = workloads.iter().filter(is_stream).count() as u32;
    let tries_read_ahead = workloads.iter().all(|workload| workload.operation.is_read());
    let read_ahead_trials = if tries_read_ahead { 4 * streams * STREAM_BUDGET } else { Duration::ZERO };
    let trials = if with_trials { TRIALS_BUDGET + read_ahead_trials } else { Duration::ZERO };
    (workloads.len() as u32 - streams) * SERIES_BUDGET + streams * STREAM_BUDGET + trials
}

/// The first of these series' part of the time that is left. What it does not use passes to the rest.
pub fn share_of_first(workloads: &[Workload], with_trials: bool, time_left: Duration) -> Duration {
    let first = default_budget(&workloads[..workloads.len().min(1)], false);
    time_left.mul_f64(first.div_duration_f64(default_budget(workloads, with_trials).max(Duration::from_secs(1))))
}

/// With `--start-at`, every node gives each step the same slot of the wall clock, warm-up included.
#[derive(Clone, Copy, Debug)]
pub struct Slots {
    pub start: Timestamp,
    pub length: Duration,
}

impl Slots {
    pub fn opening(&self, slot: u32) -> Timestamp {
        let offset = SignedDuration::try_from(self.length.saturating_mul(slot)).unwrap_or(SignedDuration::MAX);
        self.start.saturating_add(offset).unwrap_or(Timestamp::MAX)
    }

    /// The order, cut to end with its slot. `None` for a node that comes too late for it.
    pub fn fit(&self, order: StepOrder, slot: u32, now: Timestamp) -> Option<StepOrder> {
        let left = Duration::try_from(self.opening(slot + 1).duration_since(now)).ok()?;
        (left >= self.length / 2).then(|| StepOrder { time_left: left.min(order.time_left), ..order })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(blocks: &[u64], patterns: &[Pattern]) -> Vec<String> {
        workloads(blocks, patterns).iter().map(Workload::to_string).collect()
    }

    #[test]
    fn without_flags_there_are_three_series() {
        assert_eq!(named(&[], &[]), ["1 MiB sequential", "4 KiB random", "buffered stream"]);
    }

    #[test]
    fn each_block_is_one_series() {
        assert_eq!(named(&[4096, MIB, 4096], &[]), ["4 KiB random", "1 MiB sequential"]);
        assert_eq!(named(&[MIB], &[Pattern::Random, Pattern::Buffered]), ["1 MiB random", "buffered stream"]);
    }

    #[test]
    fn one_block_size_with_trials_fits_two_minutes() {
        assert!(default_budget(&workloads(&[4096], &[]), true) < Duration::from_secs(120));
    }

    #[test]
    fn a_late_node_skips_the_slots_that_it_missed() {
        let slots = Slots { start: Timestamp::UNIX_EPOCH, length: Duration::from_secs(10) };
        let (order, now) = (StepOrder::fixed(8, slots.length), Timestamp::from_second(12).unwrap());
        assert_eq!(slots.fit(order, 0, now), None);
        assert_eq!(slots.fit(order, 1, now).unwrap().time_left, Duration::from_secs(8));
    }
}
