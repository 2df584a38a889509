//! Throughput against depth: where it stops rising, and where it falls.

use schemars::JsonSchema;
use serde::Serialize;

use super::Estimate;

/// One measurement. A depth may appear several times.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub depth: f64,
    pub throughput: f64,
}

/// What the points show, in their own units.
#[derive(Clone, Debug, PartialEq)]
pub struct Curve {
    pub trend: Trend,
    pub peak: f64,
    /// The depth of the highest throughput.
    pub peak_depth: f64,
    /// Throughput for each unit of depth while nothing waits.
    pub slope: f64,
    /// `None` while the curve is still rising.
    pub knee: Option<Estimate>,
    pub collapse: Option<Estimate>,
    pub sufficient_depth: Option<f64>,
    pub fit: Option<SoftKnee>,
}

/// What the curve does at its deepest points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend {
    Rising,
    Plateau,
    Falling,
}

/// X = gN / (1 + (N/K)^p)^(1/p), for drawing and interpolating.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct SoftKnee {
    /// g: throughput for each unit of depth while nothing waits.
    pub slope: f64,
    /// K.
    pub knee: f64,
    /// p: the higher, the sharper the corner.
    pub sharpness: f64,
}

impl SoftKnee {
    pub fn throughput_at(&self, depth: f64) -> f64 {
        self.slope * depth / (1.0 + (depth / self.knee).powf(self.sharpness)).powf(self.sharpness.recip())
    }
}

impl Curve {
    /// `None` with fewer than two depths.
    pub fn of(_points: &[Point]) -> Option<Self> {
        todo!()
    }
}
