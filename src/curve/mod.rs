//! Throughput against depth: a sweep's ladder, its shape and knee, and the laws that are fitted to it.

pub mod elasticity;
pub mod fall;
mod isotonic;
pub mod ladder;
mod minimise;
mod other_load;
pub mod outliers;
pub mod rounds;
pub mod rung;
mod shape;
mod soft_knee;
pub mod steadiness;
pub mod usl;

pub use shape::{COLLAPSE_LOSS, Curve, Estimate, Hints, PLATEAU_GAIN, SUFFICIENT_SHARE, Trend};
pub use soft_knee::SoftKnee;
