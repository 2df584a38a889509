//! One step to run, and the rule for when it has run long enough.

use std::time::Duration;

use crate::run::{StepRole, Tick};

pub const MAX_DEPTH: u32 = 4096;

/// Limits on the load that hold inside a step too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bounds {
    /// Over the whole run, warm-up included.
    pub max_bytes: Option<u64>,
    pub max_bytes_per_second: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StepOrder {
    pub depth: u32,
    pub role: StepRole,
    /// New reads start evenly over this time, so that they do not travel as one convoy.
    pub stagger: Duration,
    /// A fixed window, in place of "until steady".
    pub window: Option<Duration>,
    /// What is left of the budget, for warm-up and window together.
    pub time_left: Duration,
}

impl StepOrder {
    /// Whether the window may begin. The ticks count from the moment that the full depth was reached.
    pub fn warmed_up(&self, ticks: &[Tick]) -> bool {
        ticks.last().is_some_and(|total| total.reads >= self.depth.into() && total.elapsed_us >= 200_000)
    }

    /// Whether the window may end. The ticks count from its start.
    pub fn measured(&self, ticks: &[Tick]) -> bool {
        let window = self.window.unwrap_or(Duration::from_secs(1));
        ticks.last().is_some_and(|total| u128::from(total.elapsed_us) >= window.as_micros())
    }
}
