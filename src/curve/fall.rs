//! Throughput that falls as depth rises.

use super::ladder::FULL_SHARE;
use super::rung::{Ratio, Rung};
use super::shape::COLLAPSE_LOSS;

/// The two depths that seem to show a fall. Until it is confirmed, it may be a slow moment or spent burst credits.
#[derive(Clone, Copy, Debug)]
pub struct Fall<'a> {
    pub peak: &'a Rung,
    pub fallen: &'a Rung,
    /// The share of the peak's throughput that is left.
    pub kept: Ratio,
}

impl<'a> Fall<'a> {
    pub fn of(rungs: &'a [Rung]) -> Option<Self> {
        // The best of several single visits is a lucky draw.
        let at_least = |rung: &Rung| rung.throughput() * (-rung.error()).exp();
        let peak = rungs.iter().max_by(|a, b| at_least(a).total_cmp(&at_least(b)))?;
        let has_lost = |rung: &Rung, share: f64| rung.throughput() <= (1.0 - share) * peak.throughput();
        let deepest = rungs.last().filter(|deepest| has_lost(deepest, COLLAPSE_LOSS))?;
        // Behind a full slot table, the server meets the same load at every depth.
        if deepest.gate.is_some() && peak.on_wire() >= FULL_SHARE * deepest.on_wire() {
            return None;
        }
        // The shallowest clear case is the gentlest on the server.
        let clear =
            rungs.iter().rev().take_while(|rung| rung.load > peak.load && has_lost(rung, 2.0 * COLLAPSE_LOSS)).last();
        let fallen = clear.unwrap_or(deepest);
        Some(Self { peak, fallen, kept: fallen.over(peak) })
    }

    /// One that repeats have confirmed.
    pub fn confirmed(rungs: &'a [Rung]) -> Option<Self> {
        Self::of(rungs).filter(Self::is_confirmed)
    }

    /// Whether the loss is more than the scatter explains.
    pub fn stands_out(&self) -> bool {
        self.kept.moved(self.kept.sure_errors()) <= 1.0 - COLLAPSE_LOSS / 2.0
    }

    /// Whether throughput came back at the peak's depth and fell again, which spent burst credits do not do.
    pub fn is_confirmed(&self) -> bool {
        self.kept.pairs >= 2 && self.stands_out()
    }
}
