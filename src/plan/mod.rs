//! From the steps so far to the next step or trial, or to a stop. Pure: the engine and the simulator both obey it.

mod order;

pub use order::{Bounds, MAX_DEPTH, StepOrder};
