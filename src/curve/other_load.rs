//! The requests that a job keeps in flight beside the sweep, on the same mount or on its connections.

use crate::detect::thresholds::BACKLOG_SHARE;
use crate::observe::Visit;
use crate::run::Operation;
use crate::statistics::{alike, median, ratio};

/// The engine's window and the counters' differ by about this much at their edges.
const EDGE_SECONDS: f64 = 0.002;
/// Fewer other requests than this share of the sweep's move no figure.
const LEAST_SHARE: f64 = 0.02;
/// Requests within this ratio of each other in size take about as long.
const LIKE_SIZE: f64 = 2.0;

/// The requests that ended in one visit.
struct Window<'a> {
    visit: &'a Visit,
    own: f64,
    /// Others' on this mount, with their bytes.
    others: f64,
    other_bytes: f64,
    /// Those of other mounts that share the connections.
    siblings: f64,
    /// What the edges of the window can account for.
    slack: f64,
}

impl<'a> Window<'a> {
    fn of(visit: &'a Visit, operation: Operation) -> Self {
        let (window, depth) = (&visit.interval, f64::from(visit.stats.depth));
        let parts = f64::from(visit.requests) / depth;
        let own = visit.engine.reads as f64 * parts;
        let retried = window.of(operation).errors.or(window.delays).unwrap_or(0) + window.short_reads.unwrap_or(0);
        let commits = window.of(operation).ops - window.carriers(operation).ops;
        let on_mount = window.total(|_| true).ops as f64;
        let bytes = window.data_bytes(Operation::Read) as f64 + window.data_bytes(Operation::Write) as f64;
        // The parts of a split read are counted as they end, and the read only with its last.
        let under_way = parts * depth.sqrt() * if parts > 1.0 { 2.0 } else { 0.5 };
        let edges = (EDGE_SECONDS + (window.seconds - visit.stats.seconds).abs()) / window.seconds;
        Self {
            visit,
            own,
            others: on_mount - (retried + commits) as f64 - own,
            other_bytes: bytes - visit.engine.bytes as f64,
            siblings: window.replies().map_or(0.0, |replies| (replies as f64 - on_mount).max(0.0)),
            slack: 1.0 + under_way + own * edges,
        }
    }

    fn by_count(&self) -> f64 {
        (f64::from(self.visit.requests) * (self.others + self.siblings) / self.own).max(0.0)
    }

    fn by_time(&self) -> f64 {
        let in_flight = self.visit.all_flow.map_or(0.0, |flow| flow.in_flight() + flow.finishing);
        (in_flight - f64::from(self.visit.requests)).max(0.0)
    }

    fn has_queue(&self) -> bool {
        self.visit.all_flow.is_some_and(|flow| flow.queued >= (BACKLOG_SHARE * flow.on_wire).max(0.5))
    }
}

/// A job's load in each visit, as so many of the sweep's own requests.
pub(super) struct Job {
    /// As each window saw it.
    pub seen: Vec<f64>,
    /// The same without the scatter of short windows.
    pub steadied: Vec<f64>,
    /// What it usually kept in flight.
    pub usual: f64,
}

impl Job {
    /// For visits of direct I/O. `None` where there is no job to speak of.
    pub fn beside(visits: &[&Visit], operation: Operation, request_variance: f64) -> Option<Self> {
        let windows: Vec<Window> = visits.iter().map(|visit| Window::of(visit, operation)).collect();
        let sum = |part: fn(&Window) -> f64| windows.iter().map(part).sum::<f64>();
        let (own, others) = (sum(|each| each.own), sum(|each| each.others));
        if others + sum(|each| each.siblings) - sum(|each| each.slack.powi(2)).sqrt() <= LEAST_SHARE * own {
            return None;
        }
        let own_size = sum(|each| each.visit.engine.bytes as f64) / own;
        let size = ratio(sum(|each| each.other_bytes), others);
        // The counters miss a part of each request's time, so counting is better wherever the requests are alike.
        let seen: Vec<f64> = if size.is_some_and(|size| alike(size, own_size, LIKE_SIZE)) {
            windows.iter().map(Window::by_count).collect()
        } else {
            by_their_time(&windows)
        };
        let usual_where = |is_like: &dyn Fn(&Window) -> bool| {
            median(windows.iter().zip(&seen).filter(|(each, _)| is_like(each)).map(|(_, seen)| *seen))
        };
        let usual = usual_where(&|each| !each.has_queue()).or_else(|| usual_where(&|_| true))?;
        // A short window catches a wave of replies more or less, or a slow request. That is no change in the job.
        let steadied = |(each, seen): (&Window, &f64)| {
            // A full slot table can let a small job through sooner than the sweep, and the more so the longer its queue.
            let at_this_depth = usual_where(&|other| other.visit.requests == each.visit.requests);
            let usual = at_this_depth.filter(|_| each.has_queue()).unwrap_or(usual);
            let by_slow_requests = 4.0 * usual * (request_variance / each.visit.engine.reads as f64).sqrt();
            let by_chance = f64::from(each.visit.requests) * (each.slack + usual) / each.own + by_slow_requests;
            if (seen - usual).abs() <= by_chance { usual } else { *seen }
        };
        Some(Self { steadied: windows.iter().zip(&seen).map(steadied).collect(), seen, usual })
    }
}

/// Requests of another kind count by their time. That is seen well only where nothing waits, so elsewhere their number
/// tells, within what their time allows.
fn by_their_time<'a>(windows: &[Window<'a>]) -> Vec<f64> {
    // The early parts of a split read end long before the last, which hides as much of the job's time.
    let is_whole = |visit: &Visit| visit.requests == visit.stats.depth || visit.stats.depth == 1;
    let clear = || windows.iter().filter(|each| !each.has_queue() && is_whole(each.visit));
    let sum = |part: fn(&Window<'a>) -> f64| clear().map(part).sum::<f64>();
    let weight = ratio(sum(Window::by_time), sum(Window::by_count)).unwrap_or(0.0);
    let usual = median(clear().map(Window::by_time)).unwrap_or(0.0);
    let share = |each: &Window| {
        let (in_flight, on_wire) = (each.by_time().max(usual), each.visit.all_flow.map_or(0.0, |flow| flow.on_wire));
        let if_never_queued = f64::from(each.visit.requests) * in_flight / (on_wire - in_flight).max(1.0);
        (weight * each.by_count()).min(if_never_queued).max(each.by_time())
    };
    windows.iter().map(share).collect()
}
