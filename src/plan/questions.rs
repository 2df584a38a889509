//! What a verdict still needs to know, and the depths whose comparison tells.

use crate::curve::elasticity::Elasticity;
use crate::curve::fall::Fall;
use crate::curve::ladder::Ladder;
use crate::curve::rung::Ratio;

/// A knee with this standard error is within 15% nearly every time.
const KNEE_ERROR: f64 = 0.035;
/// With this one, no plateau passes for a rise.
const GAIN_ERROR: f64 = 0.06;
/// A fall that is known this well and is still not confirmed is too small to matter.
const FALL_ERROR: f64 = 0.015;

pub struct Question {
    /// In requests.
    pub depths: Vec<u32>,
    pub is_open: bool,
}

/// `depth_for` gives the depth for a load that has not been visited yet.
pub fn of(ladder: &Ladder, depth_for: impl Fn(f64) -> u32) -> Vec<Question> {
    let (slots, fall) = (Elasticity::of(ladder), Fall::of(&ladder.rungs));
    let needs_more = |ratio: Ratio, error: f64| ratio.pairs < 2 || ratio.error > error;
    let knee = ladder.reference().zip(ladder.summit()).and_then(|(reference, summit)| {
        let error = if ladder.has_turned() { KNEE_ERROR } else { f64::INFINITY };
        let is_open = needs_more(ladder.latency_growth(summit)?, error);
        Some(Question { depths: vec![reference.requests, summit.requests], is_open })
    });
    let has_fallen = fall.is_some_and(|fall| fall.is_confirmed());
    let gain = ladder.last_doubling().filter(|_| slots.is_none() && !has_fallen).map(|(half, deepest)| Question {
        depths: vec![half.requests, deepest.requests],
        is_open: needs_more(deepest.over(half), GAIN_ERROR),
    });
    let fall = fall.map(|fall| Question {
        depths: vec![fall.peak.requests, fall.fallen.requests],
        is_open: !has_fallen && needs_more(fall.kept, FALL_ERROR),
    });
    let slots = slots.map(|test| Question { depths: test.depths(depth_for), is_open: !test.is_settled() });
    [knee, gain, fall, slots].into_iter().flatten().collect()
}
