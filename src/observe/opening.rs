//! What the start of a load shows of a queue beyond the client.
//!
//! A load's first requests find the server empty. If it is full under that load, they wait on average half as long in
//! its queue as all later ones. That shows in a span's mean only while the span holds few round trips.

use super::flow::mean_ms;
use super::phase::Phase;
use super::span::Span;
use crate::host::OpCounters;
use crate::statistics::{alike, mean, relative_error, t_95};

const FEWEST_STEADY_SPANS: usize = 3;
const MOST_STEADY_SPANS: usize = 10;
/// No mean round trip is known better than this share, however well the spans agree.
const LEAST_ERROR: f64 = 0.008;
/// With a larger error, the start tells nothing.
const MOST_ERROR: f64 = 0.35;

#[derive(Clone, Copy, Debug)]
pub struct Opening {
    /// The round trip of a request that waits for no other, as a share of that under the load.
    pub unloaded_share: f64,
    /// Half of its 95% interval.
    pub error: f64,
}

impl Opening {
    /// From the first start of this load that tells.
    pub fn of(phase: &Phase, spans: &[Span]) -> Option<Self> {
        (0..spans.len()).find_map(|start| Self::at(phase, &spans[start..]))
    }

    fn at(phase: &Phase, spans: &[Span]) -> Option<Self> {
        let (depth, operation) = (phase.flow.on_wire, phase.operation);
        let out = |span: &Span, end: usize| Some(span.interval.as_ref()?.unanswered_at(end) as f64);
        let loaded = out(&spans[0], 0)? + depth / 2.0;
        let row = |span: &Span| {
            let interval = span.interval.as_ref().filter(|_| span.paused_seconds == 0.0)?;
            let row = interval.carriers(operation);
            let is_like = row.ops == 0 || phase.has_requests_like(operation, interval.request_bytes(operation));
            (is_like && out(span, 1)? >= loaded).then_some(row)
        };
        let (mut rows, mut early) = (spans.iter().map_while(row), OpCounters::default());
        while (early.ops as f64) < 1.5 * depth.max(1.0) {
            early = early + rows.next()?;
        }
        let later: Vec<OpCounters> = rows.filter(|row| row.ops > 0).take(MOST_STEADY_SPANS).collect();
        let steady: Vec<f64> = later.iter().filter_map(|row| mean_ms(row.rtt_ms, row)).collect();
        let (rtt_ms, count) = (mean(steady.iter().copied())?, steady.len() as f64);
        if steady.len() < FEWEST_STEADY_SPANS || !alike(rtt_ms, phase.rtt_ms(), 1.25) {
            return None;
        }
        let fewer_by = (mean(later.iter().map(|row| row.ops as f64))? / early.ops as f64).max(1.0);
        let scatter = t_95(count - 1.0) * relative_error(&steady)? * (count * fewer_by + 1.0).sqrt();
        let rounds = early.ops as f64 / depth;
        let unloaded_share = 1.0 - 2.0 * rounds * (1.0 - mean_ms(early.rtt_ms, &early)? / rtt_ms);
        let error = 2.0 * rounds * scatter.max(LEAST_ERROR);
        // Outside this range, the server's speed changed.
        (error <= MOST_ERROR && (-error..=1.6).contains(&unloaded_share)).then_some(Self { unloaded_share, error })
    }
}
