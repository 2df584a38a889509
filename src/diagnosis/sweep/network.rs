//! The network as the limit: a full link, measured loss, or one of the connections.

use super::client_cpu::is_saturated;
use crate::curve::elasticity::{Blame, Elasticity};
use crate::curve::ladder::Ladder;
use crate::curve::rung::Rung;
use crate::detect;
use crate::detect::loss::Loss;
use crate::detect::thresholds::{DELAYED_BY_LOSS, FAST_CONNECTION};
use crate::diagnosis::checks::{Answer, blame, blames};
use crate::diagnosis::{Doubt, Limit, phenomena};
use crate::observe::Interval;
use crate::units::rate;

pub fn blames_network(ladder: &Ladder) -> bool {
    blames(link(ladder)) || blames(loss(ladder))
}

pub fn link(ladder: &Ladder) -> Option<Answer> {
    let (peak, mount) = (ladder.curve.as_ref()?.peak, ladder.mount.as_ref()?);
    let Some(used) = detect::link::usage(mount, &ladder.top_interval(), ladder.operation(), peak) else {
        let could_be_it = ladder.has_turned() && !mount.server_is_local && ladder.gated().is_none();
        return (could_be_it && loss_under_load(ladder).is_none()).then_some(Answer::CannotTell(Doubt::LinkRateUnread));
    };
    phenomena::link(used, peak, Some(ladder.has_turned()))
}

pub fn slow_connection(ladder: &Ladder) -> Option<Answer> {
    let slow = detect::connections::slow(&ladder.top_interval()).filter(|_| ladder.has_turned())?;
    blame(phenomena::slow_connection(&slow, &rate(ladder.curve.as_ref()?.peak)))
}

/// A plateau at a speed at which one connection is the usual limit, though its worker was not seen to be full.
pub fn fast_connection(ladder: &Ladder) -> Option<Answer> {
    let (mount, peak) = (ladder.mount.as_ref()?, ladder.curve.as_ref()?.peak);
    let is_one = mount.stats.data_connections() == Some(1) && mount.stats.transport.as_deref() == Some("tcp");
    let is_unexplained =
        ladder.has_turned() && ladder.gated().is_none() && !is_saturated(ladder) && !blames_network(ladder);
    (is_one && peak >= FAST_CONNECTION && is_unexplained)
        .then_some(Answer::Suspects(Limit::PerConnection, Doubt::OneFastConnection))
}

pub fn loss(ladder: &Ladder) -> Option<Answer> {
    let (sign, peak) = (signs(ladder, &under_load(ladder)?).next()?, ladder.curve.as_ref()?.peak);
    let has_slowed = ladder.has_turned() || ladder.top().any(|rung| rung.scatter() > 0.05);
    // A full link loses packets, a slow connection names the place, and a slot table that binds leaves TCP room.
    let has_other_cause = || {
        blames(link(ladder))
            || blames(slow_connection(ladder))
            || Elasticity::of(ladder).is_some_and(|test| matches!(test.blame(), Blame::SlotTable))
    };
    match loss_under_load(ladder) {
        Some(loss) if has_slowed && ladder.top().any(has_late_replies) && !has_other_cause() => {
            blame(phenomena::loss(loss, peak))
        }
        Some(loss) => Some(Answer::Suspects(Limit::Network, Doubt::CostOfLoss(loss))),
        None => Some(Answer::CannotTell(Doubt::CostOfLoss(sign))),
    }
}

/// A loss delays some replies, and segments that are only reordered do not.
fn has_late_replies(rung: &Rung) -> bool {
    let quantiles = rung.stats.latency_p99_ms.zip(rung.stats.latency_p50_ms);
    quantiles.is_none_or(|(slowest_ms, usual_ms)| slowest_ms >= DELAYED_BY_LOSS * usual_ms)
}

/// A loss that costs throughput.
pub fn loss_under_load(ladder: &Ladder) -> Option<Loss> {
    let sum = under_load(ladder)?;
    detect::loss::costly(&sum, ladder.operation()).filter(|loss| signs(ladder, &sum).any(|sign| sign == *loss))
}

fn under_load(ladder: &Ladder) -> Option<Interval> {
    let shallowest = ladder.top().next()?.requests;
    Some(ladder.visits.iter().filter(|visit| visit.requests >= shallowest).map(|visit| &visit.interval).sum())
}

fn signs(ladder: &Ladder, sum: &Interval) -> impl Iterator<Item = Loss> + use<> {
    // A server may close its window at the deepest step alone, which the sum would hide.
    let is_pushed_back = push_back(ladder).is_some();
    detect::loss::signs(sum).filter(move |loss| !(is_pushed_back && matches!(loss, Loss::Resent(_))))
}

pub fn push_back(ladder: &Ladder) -> Option<String> {
    phenomena::push_back(ladder.visits.iter().map(|visit| &visit.interval))
}
