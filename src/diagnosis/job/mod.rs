//! The diagnosis of a watched job. Nobody chose its depth, so there is no curve and no knee: each steady load has a verdict.

mod baseline;
mod figures;
mod imported;
mod live_status;
mod summary;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod verdict;

pub use baseline::{curves_of_job, server_of};
pub use figures::*;
pub use live_status::LiveStatus;

use self::imported::Source;
use self::verdict::Context;
use crate::host::{Mount, Settings};
use crate::observe::{Span, Timeline, phases};
use crate::run::{BaselineFigures, Operation, Watch};

pub fn analyse(
    watch: &Watch,
    timeline: &Timeline,
    mount: &Mount,
    settings: &Settings,
    baseline: Option<&BaselineFigures>,
) -> JobAnalysis {
    let (bursts, tally, elapsed_seconds) = (timeline.bursts(), &timeline.tally, timeline.elapsed_seconds());
    let (phases, total) = (phases(&bursts), timeline.total(&bursts));
    let context = Context { mount, settings, baseline, timeline, total: &total };
    let (diagnosis, load, mut limits) = match (verdict::unjudged(timeline, &total), verdict::judge(&phases, &context)) {
        (None, Some(verdict)) => (verdict.diagnosis, Some(verdict.load), verdict.limits),
        (unjudged, _) => (unjudged.unwrap_or_else(|| verdict::only_around_pauses(timeline)), None, Vec::new()),
    };
    let source = Source::of(watch, mount, timeline, &total);
    let unqualified = diagnosis.limit;
    let diagnosis = source.iter().fold(diagnosis, |verdict, source| source.qualify(verdict, load.as_ref()));
    limits.iter_mut().filter(|met| met.limit == unqualified).for_each(|met| met.limit = diagnosis.limit);
    let traffic = |operation| summary::traffic(|work| work.carriers(operation), Some(operation), &bursts, &total);
    let [read, write, metadata] = Operation::ALL.map(traffic);
    JobAnalysis {
        diagnosis,
        imported: watch.imported,
        unobserved: source.map(|source| source.unobserved).unwrap_or_default(),
        command: watch.command.clone(),
        succeeded: watch.command.as_ref().map(|command| command.status() == Some(0)),
        elapsed_seconds,
        time: summary::time_spent(&bursts, timeline),
        pauses: timeline.pauses.clone(),
        read: TrafficSummary { bytes: tally.read_bytes, ..read },
        write: TrafficSummary { bytes: tally.written_bytes, ..write },
        commit: summary::traffic(|work| work.total(|call| call == "COMMIT"), None, &bursts, &total),
        metadata,
        calls: summary::calls(&total),
        load,
        limits,
        conditions: summary::conditions(watch, &total, timeline),
        gpu: summary::gpu(tally),
        baseline: baseline.map(|baseline| baseline::compare(baseline, &phases, mount, timeline)),
        timeline: timeline.spans.iter().map(Span::point).collect(),
    }
}
