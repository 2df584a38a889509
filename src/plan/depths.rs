//! The next depth of a series: double until throughput turns, look at the turn, then compare depths in rounds.

use super::questions::{self, Question};
use crate::curve::fall::Fall;
use crate::curve::ladder::Ladder;
use crate::curve::rung::Rung;
use crate::curve::steadiness::Slump;
use crate::curve::{Trend, rounds, steadiness};
use crate::detect::slots::{CeilingSource, Gate};
use crate::diagnosis::sweep;
use crate::run::StepRole;

const MOST_REFINEMENTS: usize = 5;
/// No step goes deeper than one whose reads took this long.
const DISTRESS_MS: f64 = 3000.0;
/// Depths within this ratio of each other tell the same.
const NEAR: f64 = 1.09;
/// The climb goes this many times past the knee, which shows a plateau through any noise, and a collapse behind it.
const PAST_THE_KNEE: f64 = 3.3;
/// A verdict that needs no knee gets this many rounds. Its figures may never settle.
const RESTLESS_ROUNDS: usize = 8;
/// A server that has slowed to half gets this long to recover, and is then left in peace.
const LONGEST_SLUMP_SECONDS: f64 = 15.0;

/// Chooses depths in NFS requests.
pub struct Search<'a> {
    pub ladder: &'a Ladder,
    pub most_requests: u32,
    /// Reads of one request each can hold what whole reads cannot, up to this many.
    pub most_reads: u32,
    /// Whether time is too short to visit every doubling.
    pub hurried: bool,
    /// Whether the series has been too short to trust, however well its visits agree.
    pub is_young: bool,
}

impl Search<'_> {
    pub fn next(&self) -> Option<(u32, StepRole)> {
        let ladder = self.ladder;
        let Some(last) = ladder.visits.last() else { return Some((1, StepRole::Ladder)) };
        // A server that refuses has given its answer, and going back would only disturb it again.
        let refuses = sweep::first_refusing(ladder).is_some();
        if refuses || last.engine.errors > 0 || (ladder.mount.is_some() && last.flow.is_none()) {
            return None;
        }
        if ladder.was_paused(last) && ladder.rung(last.requests).is_none() {
            return Some((last.requests, last.stats.role));
        }
        let deeper = self.deeper().map(|requests| (requests, StepRole::Ladder));
        deeper.or_else(|| self.refinement().map(|requests| (requests, StepRole::Refine))).or_else(|| self.in_turn())
    }

    /// The depth that brings the mount nearest to this load: any number up to a few reads' worth, then whole reads.
    fn depth_for(&self, load: f64) -> u32 {
        let requests = (load - self.ladder.beside).max(1.0);
        let per_read = f64::from(self.ladder.requests_per_read(self.ladder.workload.block_bytes));
        let whole_reads = (requests / per_read).round().max(1.0) * per_read;
        let is_whole = (whole_reads / requests - 1.0).abs() <= 0.03 || requests > self.most_reads.into();
        let (depth, block_bytes) = self.ladder.smaller_blocks(requests.round() as u32);
        let in_smaller_blocks = depth * self.ladder.requests_per_read(block_bytes);
        (if is_whole { whole_reads as u32 } else { in_smaller_blocks }).clamp(1, self.most_requests.max(1))
    }

    fn deeper(&self) -> Option<u32> {
        let ladder = self.ladder;
        let deepest = ladder.rungs.last()?;
        let tried = ladder.visits.iter().map(|visit| visit.requests).max()?;
        let distressed = deepest.stats.latency_ms.is_some_and(|ms| ms >= DISTRESS_MS);
        if distressed || tried > deepest.requests || deepest.requests >= self.most_requests {
            return None;
        }
        // The series must show its own block size, however early one request's worth settled the answer.
        let per_read = ladder.requests_per_read(ladder.workload.block_bytes);
        if self.has_turned(deepest) {
            return (deepest.requests < per_read).then_some(per_read);
        }
        let is_unloaded = ladder.curve.as_ref().is_none_or(|curve| curve.last_gain > 0.85);
        let stride = if self.hurried && is_unloaded && deepest.requests < 64 { 4 } else { 2 };
        let next = deepest.requests.saturating_mul(stride);
        if deepest.requests < per_read {
            return Some(next.min(per_read));
        }
        // Half as much again fills a slot table of known size, and more would only wait longer.
        let known = ladder.mount.as_ref().and_then(Gate::configured);
        let enough = known.map(|gate| self.depth_for((1.6 * f64::from(gate.ceiling.value)).ceil()));
        let enough = enough.filter(|enough| f64::from(*enough) >= 1.25 * f64::from(deepest.requests));
        Some(next.min(enough.unwrap_or(next)).next_multiple_of(per_read).min(self.most_requests))
    }

    fn has_turned(&self, deepest: &Rung) -> bool {
        let ladder = self.ladder;
        let Some(curve) = ladder.curve.as_ref().filter(|_| ladder.rungs.len() >= 3) else { return false };
        if let Some(gate) = deepest.gate {
            // A ceiling that only the counters show has to hold for a whole doubling.
            let holds = gate.ceiling.source != CeilingSource::Measured
                || ladder.nearest(0.5 * deepest.load).is_some_and(|half| half.on_wire() >= 0.8 * deepest.on_wire());
            return holds && deepest.queued() >= 0.4 * deepest.on_wire();
        }
        let past_the_knee = curve.slope / deepest.throughput_per_request();
        let is_slow = deepest.stats.latency_ms.is_some_and(|ms| ms > 800.0);
        // A job that fills the server by itself makes even the first step slow.
        let has_room = ladder.rungs[0].load * PAST_THE_KNEE <= deepest.load;
        match curve.trend {
            // A fall is checked before the server is pushed further. One that stays in doubt shows better further out.
            _ if past_the_knee > 1.5
                && Fall::of(&ladder.rungs).is_some_and(|it| it.kept.pairs < 3 || it.stands_out()) =>
            {
                true
            }
            Trend::Rising => false,
            _ => has_room && (past_the_knee >= PAST_THE_KNEE || (is_slow && past_the_knee > 1.5)),
        }
    }

    /// A single visit that places the turn more closely.
    fn refinement(&self) -> Option<u32> {
        let (ladder, curve) = (self.ladder, self.ladder.curve.as_ref()?);
        let (deepest, knee) = (ladder.rungs.last()?, curve.peak / curve.slope);
        let has_just_climbed = ladder.visits.last()?.stats.role == StepRole::Ladder;
        let loads = match (curve.collapse, ladder.gated()) {
            (Some(fall), _) if fall.high > 1.25 * fall.value => vec![(fall.value * fall.high).sqrt(), knee],
            (Some(_), _) => vec![knee],
            _ if !has_just_climbed || Fall::of(&ladder.rungs).is_some() => return None,
            (None, Some((_, gate))) if knee >= 0.85 * f64::from(gate.ceiling.value) => vec![gate.ceiling.value.into()],
            _ if curve.trend == Trend::Plateau => vec![knee],
            // Where --max-depth ended the climb soon after the turn, only a step just under it can show the plateau.
            _ if curve.last_gain < 0.7 => vec![deepest.load / 1.35],
            _ => return None,
        };
        let done = ladder.visits.iter().filter(|visit| visit.stats.role == StepRole::Refine).count();
        let is_new = |requests: &u32| {
            let ratio_to = |other: u32| f64::from(other.max(*requests)) / f64::from(other.min(*requests).max(1));
            *requests < deepest.requests && ladder.visits.iter().all(|visit| ratio_to(visit.requests) > NEAR)
        };
        loads.into_iter().map(|load| self.depth_for(load)).find(is_new).filter(|_| done < MOST_REFINEMENTS)
    }

    /// One of the open questions' depths that this round still lacks, drawn by lot.
    fn in_turn(&self) -> Option<(u32, StepRole)> {
        let ladder = self.ladder;
        let goes_on = self.is_young || steadiness::is_sinking(ladder);
        let visits_to = |requests: &u32| ladder.visits.iter().filter(|visit| visit.requests == *requests).count();
        let mut wanted = Vec::new();
        for Question { depths, is_open } in questions::of(ladder, |load| self.depth_for(load)) {
            if goes_on || is_open || depths.iter().any(|requests| visits_to(requests) < 2) {
                wanted.extend(depths);
            }
        }
        wanted.sort_unstable();
        wanted.dedup();
        let round = rounds::current(&ladder.visits);
        let mut lacking = wanted.clone();
        lacking.retain(|requests| round.iter().all(|visit| visit.requests != *requests));
        if lacking.is_empty() && !self.is_young && self.has_seen_enough() {
            return None;
        }
        let mut lot = fastrand::Rng::with_seed(ladder.visits.len() as u64);
        let requests = lot.choice(if lacking.is_empty() { wanted } else { lacking })?;
        Some((requests, if visits_to(&requests) == 0 { StepRole::Refine } else { StepRole::Repeat }))
    }

    fn has_seen_enough(&self) -> bool {
        let ladder = self.ladder;
        Slump::lasting(ladder).is_some_and(|slump| slump.seconds >= LONGEST_SLUMP_SECONDS)
            || (ladder.rounds().is_multiple_of(RESTLESS_ROUNDS) && sweep::needs_no_knee(ladder))
    }
}
