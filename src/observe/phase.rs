//! A job's steady loads: bursts that are alike, taken together wherever in the watch they fell.

use super::bursts::Burst;
use super::flow::Flow;
use super::interval::Interval;
use crate::run::{LoadPoint, Operation};
use crate::statistics::alike;

/// How far depth, round trip and request size may differ within one phase.
const SPREAD: f64 = 1.5;
/// A smaller share of replies for other mounts may be requests that were being finished at a sample.
const SHARED: f64 = 0.1;

#[derive(Clone, Debug)]
pub struct Phase {
    pub operation: Operation,
    pub interval: Interval,
    /// Of that operation, without the COMMITs that follow its writes.
    pub flow: Flow,
}

impl Phase {
    fn of(operation: Operation, interval: Interval) -> Self {
        Self { operation, flow: flow_of(operation, &interval), interval }
    }

    /// How long the job spent waiting in it. Requests too fast for the counters' milliseconds still count a little.
    pub fn weight(&self) -> f64 {
        self.interval.busy_seconds().max(self.interval.all().ops as f64 * 1e-6)
    }

    pub fn in_flight(&self) -> f64 {
        self.flow.in_flight()
    }

    /// The requests that the server held: those of every kind, and those of other mounts on the same connections.
    pub fn server_load(&self) -> f64 {
        let own = Flow::of(self.interval.all(), self.interval.seconds).on_wire;
        let is_shared = self.interval.other_mounts_share() > Some(SHARED);
        self.interval.on_wire_at_send().filter(|_| is_shared).map_or(own, |all| all.max(own))
    }

    pub fn rtt_ms(&self) -> f64 {
        self.flow.rtt_ms().unwrap_or(0.0)
    }

    pub fn requests(&self) -> u64 {
        self.interval.carriers(self.operation).ops
    }

    pub fn request_bytes(&self) -> f64 {
        self.interval.request_bytes(self.operation)
    }

    pub fn bytes_per_second(&self) -> f64 {
        self.interval.bytes_per_second(self.operation)
    }

    /// Whether requests of this operation and size should take as long as its own.
    pub fn has_requests_like(&self, operation: Operation, request_bytes: f64) -> bool {
        self.operation == operation && alike(self.request_bytes(), request_bytes, SPREAD)
    }

    pub fn point(&self) -> LoadPoint {
        self.flow.point(self.bytes_per_second(), self.interval.seconds)
    }

    fn resembles(&self, other: &Self) -> bool {
        self.has_requests_like(other.operation, other.request_bytes())
            && alike(self.in_flight().max(1.0), other.in_flight().max(1.0), SPREAD)
            && alike(self.rtt_ms(), other.rtt_ms(), SPREAD)
    }
}

/// COMMITs count only where no write came with them.
fn flow_of(operation: Operation, interval: &Interval) -> Flow {
    let carriers = Some(interval.carriers(operation)).filter(|row| row.ops > 0);
    Flow::of(carriers.unwrap_or_else(|| interval.of(operation)), interval.seconds)
}

/// The heaviest first. What came before a remount with other options counts only if little came after.
pub fn phases(bursts: &[Burst]) -> Vec<Phase> {
    let sound = || bursts.iter().filter(|(span, _)| !span.sat_out_a_pause);
    let latest_seconds: f64 =
        sound().filter(|(span, _)| !span.has_earlier_options).map(|(_, w)| w.busy_seconds()).sum();
    let counted = sound().filter(|(span, _)| !span.has_earlier_options || latest_seconds < 1.0);
    let mut parts: Vec<Phase> =
        counted.map(|(_, interval)| Phase::of(interval.leading_operation(), interval.clone())).collect();
    parts.sort_by(|a, b| b.weight().total_cmp(&a.weight()));

    let mut phases: Vec<Phase> = Vec::new();
    for part in parts {
        match phases.iter_mut().find(|phase| phase.resembles(&part)) {
            Some(phase) => {
                phase.interval += &part.interval;
                phase.flow = flow_of(phase.operation, &phase.interval);
            }
            None => phases.push(part),
        }
    }
    // Where a sample holds only one file, small files show only in the sum.
    for phase in phases.iter_mut().filter(|phase| phase.interval.leading_operation() == Operation::Metadata) {
        (phase.operation, phase.flow) = (Operation::Metadata, phase.interval.flow(Operation::Metadata));
    }
    phases.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
    phases
}
