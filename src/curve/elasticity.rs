//! Whether throughput was still rising when a slot table filled: d ln(throughput) / d ln(requests on the wire).

use super::ladder::{FULL_SHARE, Ladder};
use super::rung::{Ratio, Rung};
use crate::detect::slots::{CeilingSource, Gate};
use crate::detect::thresholds::{LOADED, OVERLOADED, UNCHANGED, UNLOADED};

/// Elasticity is taken from this share of the ceiling up to the ceiling.
const BELOW_SHARE: f64 = 0.8;
/// A sharp knee between there and the ceiling shows only from this share.
const CLOSE_SHARE: f64 = 0.917;
/// Medians are compared at this share of the ceiling or more, where nothing queues in the client yet.
const BRIM_SHARE: f64 = 0.93;
/// From this variance of a request's time, over its mean squared, slow requests blur the mean.
const HEAVY_TAIL: f64 = 0.5;
/// A depth between these shares of the ceiling stands in for the one at [`BELOW_SHARE`].
const NEAR_SHARES: std::ops::Range<f64> = 0.68..0.89;
/// Above this the slot table is the limit.
pub const BINDS: f64 = 0.3;
/// Below this it is not.
const SLACK: f64 = 0.1;
/// Under this, a sharp knee may have come before the slot table filled.
const KEEPS_PACE: f64 = 0.8;
/// One has, where the last stretch has under this share of the elasticity. A smooth curve keeps three quarters.
const SHARP_BEND: f64 = 0.62;
/// A curve is smooth where the round trip has grown this much under the ceiling.
const SMOOTH_GROWTH: f64 = 1.04;
/// With the round trip this many times as long at the ceiling, nothing needs to be measured.
const HOPELESS_GROWTH: f64 = 4.0;
/// Standard errors of the two stretches with which more rounds would change little.
const PRECISE: [f64; 2] = [0.05, 0.13];
/// The standard errors by which a figure must clear a threshold, once no more rounds are to come.
const LIKELY: f64 = 1.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    SlotTable,
    /// Throughput levels off about where the slot table fills.
    Both,
    NotTheSlotTable,
    /// The visits scatter too much to tell.
    Unclear,
}

#[derive(Clone, Copy, Debug)]
pub struct Elasticity<'a> {
    pub gate: Gate,
    /// The deepest step, which queued at the slot table.
    pub deepest: &'a Rung,
    /// The depth at the ceiling that the others are compared with.
    pub full: &'a Rung,
    /// The depth under the ceiling that is nearest to [`BELOW_SHARE`] of it.
    pub below: Option<&'a Rung>,
    /// A depth between that one and the ceiling.
    close: Option<&'a Rung>,
    /// Whether `below` is near enough to measure the elasticity. If not, `value` is only its lower bound.
    pub measured: bool,
    /// The round trip at the ceiling, over the unloaded one.
    pub rtt_growth: Option<Ratio>,
    is_smooth: bool,
    /// The depth that all but fills the slot table, and its median latency over the unloaded one.
    brim: Option<&'a Rung>,
    median_growth: Option<Ratio>,
    has_heavy_tail: bool,
    /// The load that would put [`BELOW_SHARE`] of the ceiling on the wire, where no depth near it was visited.
    untried: Option<f64>,
    pub value: f64,
    error: f64,
    sure_errors: f64,
}

impl<'a> Elasticity<'a> {
    /// `None` where no slot table filled.
    pub fn of(ladder: &'a Ladder) -> Option<Self> {
        let (deepest, gate) = ladder.gated()?;
        let at_ceiling = ladder.rungs.iter().rev().filter(|rung| rung.on_wire() >= FULL_SHARE * deepest.on_wire());
        let full = at_ceiling.max_by_key(|rung| (rung.visits.len(), rung.gate.is_some()))?;
        let share = |rung: &Rung| rung.on_wire() / full.on_wire();
        let nearest = |wanted: f64, shares: std::ops::Range<f64>| {
            let distance = |rung: &Rung| (share(rung) - wanted).abs();
            let within = ladder.rungs.iter().filter(|rung| shares.contains(&share(rung)));
            within.min_by(|a, b| distance(a).total_cmp(&distance(b)))
        };
        let below = nearest(BELOW_SHARE, NEAR_SHARES).or(nearest(BELOW_SHARE, f64::MIN_POSITIVE..NEAR_SHARES.end));
        let close = below.and_then(|below| nearest(CLOSE_SHARE, share(below).max(BELOW_SHARE) + 0.04..FULL_SHARE));
        let is_smooth = below.and_then(|below| ladder.rtt_growth(below));
        let target = below.map(|below| (BELOW_SHARE * load_at_ceiling(full, below)).round());
        let is_untried = |load: &f64| ladder.rungs.iter().all(|rung| (rung.load - load).abs() > (0.05 * load).max(0.7));
        let least_load = below.map_or(f64::INFINITY, |below| BRIM_SHARE * load_at_ceiling(full, below));
        let brims = ladder.rungs.iter().filter(|rung| rung.load >= least_load && rung.gate.is_none());
        let brim = brims.max_by_key(|rung| rung.visits.len());
        let mut test = Self {
            brim,
            median_growth: brim.zip(ladder.reference()).and_then(|(brim, light)| brim.median_latency_over(light)),
            has_heavy_tail: ladder.request_variance >= HEAVY_TAIL,
            untried: target.map(|load| load.min(f64::from(gate.ceiling.value) - 1.0)).filter(is_untried),
            gate,
            deepest,
            full,
            below,
            close,
            measured: gate.ceiling.value == 1,
            rtt_growth: below.and(ladder.rtt_growth(full)),
            is_smooth: is_smooth.is_some_and(|growth| growth.moved(-1.0) >= SMOOTH_GROWTH),
            // One request at a time has no load to blame.
            value: if gate.ceiling.value == 1 { 1.0 } else { 0.0 },
            error: 0.0,
            sure_errors: 0.0,
        };
        if let Some(below) = below {
            test.measure_from(below);
        }
        Some(test)
    }

    fn measure_from(&mut self, below: &Rung) {
        let (gain, (value, error)) = (self.full.over(below), self.stretch_from(below));
        let share = below.on_wire() / self.full.on_wire();
        let is_nearest = below.load + 1.5 > self.gate.ceiling.value.into();
        // Curves only flatten with depth, so one that was flat from far below needs no nearer step.
        self.measured = share >= NEAR_SHARES.start || is_nearest || value + error <= SLACK;
        self.sure_errors = gain.sure_errors();
        // Throughput never grows faster than depth, which caps what it can have been just under the ceiling.
        let span = -BELOW_SHARE.ln();
        let least = ((gain.value * share / BELOW_SHARE).ln() / span).clamp(0.0, 1.0);
        (self.value, self.error) = if self.measured { (value, error) } else { (least, gain.error / span) };
    }

    /// The elasticity from this depth up to the ceiling, and its standard error.
    fn stretch_from(&self, rung: &Rung) -> (f64, f64) {
        let (gain, span) = (self.full.over(rung), (self.full.on_wire() / rung.on_wire()).ln());
        (gain.value.ln() / span, gain.error / span)
    }

    /// Whether no depth stayed under the ceiling, which leaves nothing to compare.
    pub fn was_always_full(&self) -> bool {
        self.below.is_none() && !self.measured
    }

    fn may_hide_a_knee(&self) -> bool {
        self.measured && (BINDS..KEEPS_PACE).contains(&self.value)
    }

    /// Whether a sharp knee lies just under the ceiling, where the last stretch is known well enough to tell.
    fn hides_a_knee(&self) -> Option<bool> {
        let (value, error) = self.stretch_from(self.close?);
        let over = value - SHARP_BEND * self.value;
        (error <= PRECISE[1] || over.abs() >= LIKELY * error).then_some(over < 0.0)
    }

    fn has_grown(&self, times: f64, errors: f64) -> bool {
        self.rtt_growth.is_some_and(|growth| growth.moved(-errors) >= times)
    }

    /// More slots for a full server do harm, so doubt counts against the slot table.
    pub fn blame(&self) -> Blame {
        let (low, high) = (self.value - LIKELY * self.error, self.value + LIKELY * self.error);
        // Slower replies speak for the server, so the rise must then be surer.
        let least = if self.has_grown(UNLOADED, 0.0) && !self.is_settled() { 1.5 * BINDS } else { SLACK };
        let rises = self.value >= BINDS && low > least && (!self.has_grown(OVERLOADED, 0.0) || self.is_settled());
        if self.has_grown(HOPELESS_GROWTH, 0.0) || (self.measured && self.value <= SLACK && high < BINDS) {
            Blame::NotTheSlotTable
        } else if rises && self.may_hide_a_knee() {
            match self.hides_a_knee() {
                Some(true) => Blame::Both,
                Some(false) => Blame::SlotTable,
                None if self.is_smooth || self.value >= 0.7 => Blame::SlotTable,
                None => self.in_doubt(high),
            }
        } else if rises {
            Blame::SlotTable
        } else {
            self.in_doubt(high)
        }
    }

    /// The server gets a part of the blame only if its replies have slowed.
    fn in_doubt(&self, highest: f64) -> Blame {
        // A full server makes every request wait, which the median shows through any tail.
        let none_waited = self.median_growth.is_some_and(|growth| growth.moved(LIKELY) < UNCHANGED);
        match self.has_grown(1.1, LIKELY) {
            false if none_waited => Blame::SlotTable,
            false if highest >= KEEPS_PACE => Blame::Unclear,
            _ => Blame::Both,
        }
    }

    /// Whether more rounds could not change the blame.
    pub fn is_settled(&self) -> bool {
        let margin = self.sure_errors * self.error;
        let clearly_binds = self.value >= KEEPS_PACE && self.value - margin > 0.55;
        let clearly_slack = self.has_grown(HOPELESS_GROWTH, 0.0) || (self.measured && self.value + margin < BINDS);
        let last_stretch = self.close.filter(|_| self.may_hide_a_knee()).map(|close| self.stretch_from(close).1);
        clearly_binds || clearly_slack || (self.error <= PRECISE[0] && last_stretch.is_none_or(|it| it <= PRECISE[1]))
    }

    /// The depths, in requests, that the test compares. None where the answer is plain without.
    pub fn depths(&self, depth_for: impl Fn(f64) -> u32) -> Vec<u32> {
        let Some(below) = self.below.filter(|_| !self.has_grown(HOPELESS_GROWTH, 0.0)) else { return Vec::new() };
        let under = self.untried.map_or(below.requests, &depth_for);
        let at_share = |share: f64| depth_for((share * load_at_ceiling(self.full, below) + 0.1).floor());
        let close = self.close.map_or_else(|| at_share(CLOSE_SHARE), |close| close.requests);
        let close = (self.may_hide_a_knee() && close > under).then_some(close);
        let brim = self.has_heavy_tail.then(|| self.brim.map_or_else(|| at_share(1.0), |brim| brim.requests));
        [self.full.requests, under].into_iter().chain(close).chain(brim).collect()
    }

    /// Whether the queue may be the client's own slowness: the kernel shows no such slot table, and replies slowed too.
    pub fn may_be_cpu(&self) -> bool {
        self.gate.ceiling.source == CeilingSource::Measured && self.rtt_growth.is_none_or(|it| it.value >= LOADED)
    }
}

/// At short round trips, a part of the load is neither on the wire nor queued.
fn load_at_ceiling(full: &Rung, below: &Rung) -> f64 {
    full.on_wire() * below.load / below.on_wire()
}
