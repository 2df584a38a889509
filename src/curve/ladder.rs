//! A series' steps, arranged by depth in NFS requests. The planner and the verdicts both read it.

use std::collections::BTreeMap;

use super::fall::Fall;
use super::other_load::Job;
use super::rung::{Ratio, Rung};
use super::shape::{Curve, Hints, Trend};
use super::{outliers, rounds};
use crate::detect::slots::Gate;
use crate::host::{Mount, Settings};
use crate::observe::pauses::is_pause;
use crate::observe::{Interval, Point, Visit, seconds};
use crate::run::{Operation, Pause, Series, Step, Workload};
use crate::statistics::{largest, mean, ratio, smallest};

/// Depths up to this share of the knee count as unloaded.
const UNLOADED_SHARE: f64 = 0.27;
/// Depths with this share of the peak throughput decide what limits it.
const TOP_SHARE: f64 = 0.9;
/// A depth with this share of the most on the wire is at the ceiling.
pub(super) const FULL_SHARE: f64 = 0.96;
/// A slot table is judged on a depth's last visits, this many at most.
const GATE_VISITS: usize = 8;

#[derive(Clone, Debug)]
pub struct Ladder {
    pub workload: Workload,
    /// `None` where the path is not NFS.
    pub mount: Option<Mount>,
    pub settings: Settings,
    /// In the order run.
    pub visits: Vec<Visit>,
    /// The visits that held their depth and were not set aside, by rising depth.
    pub rungs: Vec<Rung>,
    pub curve: Option<Curve>,
    /// The variance of one request's time, over its mean squared.
    pub request_variance: f64,
    /// The requests that a job usually kept in flight beside the sweep's.
    pub beside: f64,
    /// The server's speed in each round, over its mean.
    speeds: Vec<f64>,
}

impl Ladder {
    pub fn new(workload: Workload, mount: Option<&Mount>, settings: &Settings) -> Self {
        let (mount, settings) = (mount.cloned(), settings.clone());
        let (visits, rungs, speeds) = Default::default();
        Self { workload, mount, settings, visits, rungs, curve: None, request_variance: 0.0, beside: 0.0, speeds }
    }

    pub fn of(series: &Series, mount: Option<&Mount>, settings: &Settings) -> Self {
        let mut ladder = Self::new(series.workload, mount, settings);
        series.steps.iter().for_each(|step| ladder.record(step));
        ladder.arrange();
        ladder
    }

    pub fn add(&mut self, step: &Step) {
        self.record(step);
        self.arrange();
    }

    /// What one NFS request of this series carries, on average.
    pub fn request_bytes(&self) -> u64 {
        let largest = self.mount.as_ref().and_then(|mount| mount.stats.largest_request(self.operation()));
        let split = largest.filter(|_| self.workload.pattern.is_direct());
        let block_bytes = self.workload.block_bytes.max(1);
        block_bytes.div_ceil(block_bytes.div_ceil(split.unwrap_or(block_bytes)))
    }

    /// The NFS requests that one read of this size makes.
    pub fn requests_per_read(&self, block_bytes: u64) -> u32 {
        u32::try_from(block_bytes.div_ceil(self.request_bytes())).unwrap_or(u32::MAX).max(1)
    }

    /// The depth and the block that keep about this many requests in flight, where whole blocks cannot.
    ///
    /// Reads use blocks of one request. A write of one request would be sent stable, unlike the series' own, and so be
    /// no point on its curve: writes use blocks of two requests or more.
    pub fn smaller_blocks(&self, requests: u32) -> (u32, u64) {
        let whole = self.requests_per_read(self.workload.block_bytes);
        if self.operation() != Operation::Write || whole == 1 {
            return (requests, self.request_bytes());
        }
        let depth = requests.div_ceil(whole).max(1);
        let block_bytes = u64::from(requests.div_ceil(depth).max(2)) * self.request_bytes();
        (depth, block_bytes.min(self.workload.block_bytes))
    }

    /// The share of the depth that is NFS requests in flight. While a split write waits for its COMMIT, it is only one.
    pub fn in_flight_share(&self) -> f64 {
        let whole = f64::from(self.requests_per_read(self.workload.block_bytes));
        let knee = self.curve.as_ref().and_then(|curve| curve.knee);
        let parts = knee.map_or(whole, |knee| knee.value.max(2.0).min(whole));
        let lightest = self.rungs.first().filter(|_| self.workload.pattern.is_direct()).map(|rung| &rung.stats);
        let in_commit = lightest.and_then(|stats| ratio(stats.commit_ms?, stats.latency_ms?)).unwrap_or(0.0).min(1.0);
        1.0 - in_commit * (1.0 - 1.0 / parts)
    }

    /// The time that one request takes when none waits, as the application sees it.
    pub fn unloaded_latency_ms(&self) -> Option<f64> {
        let first = self.rungs.first()?;
        let bytes_per_request = ratio(first.stats.bytes_per_second, first.stats.iops)?
            / f64::from(self.requests_per_read(first.stats.block_bytes));
        let slope = self.curve.as_ref().map_or(first.throughput_per_request(), |curve| curve.slope);
        ratio(bytes_per_request * 1000.0, slope)
    }

    pub fn unloaded_rtt_ms(&self) -> Option<f64> {
        let reference = self.reference()?;
        let seen = ratio(reference.stats.rtt_ms?, reference.stats.latency_ms?)?;
        if self.workload.pattern.is_direct() {
            Some(seen * self.unloaded_latency_ms()?)
        } else {
            reference.stats.rtt_ms
        }
    }

    /// The depths at or near the peak throughput.
    pub fn top(&self) -> impl Iterator<Item = &Rung> {
        let best = largest(self.rungs.iter().map(Rung::throughput)).unwrap_or(0.0);
        let best = self.curve.as_ref().map_or(best, |curve| curve.peak.min(best));
        self.rungs.iter().filter(move |rung| rung.throughput() * rung.error().exp() >= TOP_SHARE * best)
    }

    /// The sum of the visits near the peak.
    pub fn top_interval(&self) -> Interval {
        self.top().flat_map(|rung| &rung.visits).map(|visit| &visit.interval).sum()
    }

    pub fn operation(&self) -> Operation {
        self.workload.operation
    }

    /// Whether throughput has stopped rising.
    pub fn has_turned(&self) -> bool {
        self.curve.as_ref().is_some_and(|curve| curve.trend != Trend::Rising)
    }

    /// The mean of a figure over the visits near the peak.
    pub fn at_top(&self, figure: impl Fn(&Visit) -> Option<f64>) -> Option<f64> {
        mean(self.top().flat_map(|rung| &rung.visits).filter_map(figure))
    }

    pub fn rounds(&self) -> usize {
        self.visits.last().map_or(0, |last| last.round + 1)
    }

    pub fn rung(&self, requests: u32) -> Option<&Rung> {
        self.rungs.iter().find(|rung| rung.requests == requests)
    }

    /// The depth whose load is nearest to this many requests, by ratio.
    pub fn nearest(&self, load: f64) -> Option<&Rung> {
        let distance = |rung: &Rung| (rung.load / load).ln().abs();
        self.rungs.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))
    }

    /// The shallowest depth, and those that are far below the knee.
    pub fn unloaded(&self) -> &[Rung] {
        let best = |figure: fn(&Rung) -> f64| largest(self.rungs.iter().map(figure)).unwrap_or(0.0);
        let knee = best(Rung::throughput) / best(|rung| rung.throughput_per_request() * (-rung.error()).exp());
        // A split read waits for its slowest part, which is no measure of one request.
        let is_unloaded = |rung: &&Rung| rung.load <= UNLOADED_SHARE * knee && rung.requests == rung.stats.depth;
        let count = 1 + self.rungs.iter().skip(1).take_while(is_unloaded).count();
        self.rungs.get(..count).unwrap_or_default()
    }

    /// The unloaded depth that loaded ones are compared with. A deeper one sees more requests in the same time.
    pub fn reference(&self) -> Option<&Rung> {
        let worth = |rung: &Rung| rung.load * (rung.visits.len() + 3) as f64;
        self.unloaded().iter().max_by(|a, b| worth(a).total_cmp(&worth(b)))
    }

    /// The deepest step, after the one at about half its load.
    pub fn last_doubling(&self) -> Option<(&Rung, &Rung)> {
        let (deepest, earlier) = self.rungs.split_last()?;
        let within = earlier.iter().filter(|rung| (0.45..0.77).contains(&(rung.load / deepest.load)));
        Some((within.max_by_key(|rung| rung.visits.len()).or(earlier.last())?, deepest))
    }

    /// The depth that stands for the peak in a comparison with the reference.
    pub fn summit(&self) -> Option<&Rung> {
        let fall = Fall::confirmed(&self.rungs);
        let (deepest, slope) = (self.rungs.last()?, self.slope()?);
        // Past the knee, a shallower depth gives the same throughput in shorter windows.
        let is_past = |rung: &&Rung| match deepest.gate {
            Some(_) => rung.gate.is_some() && rung.on_wire() >= FULL_SHARE * deepest.on_wire(),
            None => slope >= 1.6 * rung.throughput_per_request(),
        };
        let past = self.rungs.iter().rev().filter(is_past).max_by_key(|rung| rung.visits.len());
        fall.map(|fall| fall.peak).or(past).or(Some(deepest))
    }

    /// The time of a request at this depth, over the unloaded one.
    pub fn latency_growth(&self, rung: &Rung) -> Option<Ratio> {
        let growth = ratio(self.slope()?, rung.throughput_per_request())?;
        Some(self.reference()?.paired(rung, growth, Visit::throughput_per_request))
    }

    /// The same for its round trip.
    pub fn rtt_growth(&self, rung: &Rung) -> Option<Ratio> {
        let (growth, on_wire) = (self.latency_growth(rung)?, |rung: &Rung| rung.on_wire() / rung.load);
        Some(Ratio { value: growth.value * ratio(on_wire(rung), on_wire(self.reference()?))?, ..growth })
    }

    /// The deepest step, if it queued at a gate.
    pub fn gated(&self) -> Option<(&Rung, Gate)> {
        self.rungs.last().and_then(|rung| Some((rung, rung.gate?)))
    }

    /// Whether the server stood still during this visit.
    pub fn was_paused(&self, visit: &Visit) -> bool {
        self.pauses_in(visit).next().is_some()
    }

    /// A refused request also waits in silence, but it has had its answer.
    pub fn pauses_in(&self, visit: &Visit) -> impl Iterator<Item = Pause> {
        let usual_ms = || smallest(self.visits.iter().filter_map(|visit| visit.stats.latency_p50_ms)).unwrap_or(0.0);
        let silences = visit.silences.iter().filter(|_| visit.refusals() == 0);
        let pauses = silences.map(|silence| Pause::new(silence.start, seconds(silence.microseconds)));
        pauses.filter(move |pause| is_pause(pause.seconds, usual_ms()))
    }

    /// Each visit as a point of the sweep's own bytes per second, at the server's mean speed, against its requests.
    pub fn own_points(&self) -> Vec<Point> {
        self.points(|rung| rung.requests.into(), |visit| visit.stats.bytes_per_second)
    }

    fn points(&self, depth: fn(&Rung) -> f64, throughput: fn(&Visit) -> f64) -> Vec<Point> {
        let visits = self.rungs.iter().flat_map(|rung| rung.visits.iter().map(move |visit| (depth(rung), visit)));
        visits.map(|(depth, visit)| Point { depth, throughput: throughput(visit) / self.speeds[visit.round] }).collect()
    }

    fn record(&mut self, step: &Step) {
        let mut visit = Visit::of(step, self.workload, self.requests_per_read(step.block_bytes));
        visit.round = rounds::round_of(visit.requests, &self.visits);
        // A refused read sleeps for seconds, so a window can miss refusals that came while the depth was changing.
        if let Some(previous) = self.visits.last_mut()
            && let Some(((_, then), (now, _))) = previous.refusals_so_far.zip(visit.refusals_so_far)
        {
            let deeper = if previous.requests > visit.requests { previous } else { &mut visit };
            deeper.stats.refusals = deeper.stats.refusals.map(|seen| seen.saturating_add(now.saturating_sub(then)));
        }
        self.visits.push(visit);
    }

    fn arrange(&mut self) {
        let held_its_depth = |visit: &Visit| {
            let is_counted = self.mount.is_none() || visit.flow.is_some();
            is_counted && !visit.rate_limited && visit.throughput() > 0.0 && visit.engine.reads > 0
        };
        let held: Vec<usize> = (0..self.visits.len()).filter(|place| held_its_depth(&self.visits[*place])).collect();
        let mut usable = held.clone();
        usable.retain(|place| !self.was_paused(&self.visits[*place]));
        let is_direct = self.workload.pattern.is_direct();
        let direct_visits: Vec<&Visit> =
            usable.iter().filter(|_| is_direct).map(|place| &self.visits[*place]).collect();
        self.request_variance = rounds::request_variance(&direct_visits);
        let job = self.mount.as_ref().and(Job::beside(&direct_visits, self.operation(), self.request_variance));
        self.beside = job.as_ref().map_or(0.0, |job| job.usual);
        for (number, place) in usable.iter().enumerate() {
            let visit = &mut self.visits[*place];
            (visit.stats.beside, visit.seen_beside) =
                job.as_ref().map_or((0.0, 0.0), |job| (job.steadied[number], job.seen[number]));
        }

        let mut by_depth: BTreeMap<u32, Vec<Visit>> = BTreeMap::new();
        for visit in usable.into_iter().map(|place| &self.visits[place]) {
            by_depth.entry(visit.requests).or_default().push(visit.clone());
        }
        outliers::set_aside(&mut by_depth, self.request_variance);
        for place in held {
            let visit = &mut self.visits[place];
            let kept = by_depth.get(&visit.requests).map_or(&[][..], Vec::as_slice);
            visit.stats.set_aside = kept.binary_search_by_key(&visit.round, |kept| kept.round).is_err();
        }
        self.rungs =
            by_depth.into_iter().filter_map(|(requests, visits)| Rung::of(requests, visits, is_direct)).collect();
        let round_count = self.rounds();
        self.speeds = rounds::fit_levels(&mut self.rungs, round_count);
        rounds::judge_scatter(&mut self.rungs, self.request_variance);
        let gates: Vec<_> = self.rungs.iter().map(|rung| self.gate_at(rung)).collect();
        self.rungs.iter_mut().zip(gates).for_each(|(rung, gate)| rung.gate = gate);
        self.curve =
            self.hints().and_then(|hints| Curve::with(&self.points(|rung| rung.load, Visit::throughput), hints));
    }

    fn gate_at(&self, rung: &Rung) -> Option<Gate> {
        let (mount, flow) = (self.mount.as_ref()?, rung.flow.filter(|flow| flow.queued > 0.3 && !rung.refused())?);
        // Only a lone request is sure to have met no queue.
        let lone = self.rungs.first().filter(|first| first.requests == 1 && self.workload.pattern.is_direct());
        let is_unqueued =
            |first: &&Rung| first.stats.beside == 0.0 || first.stats.queue_ms < first.stats.rtt_ms.map(|ms| ms / 10.0);
        let unloaded_queue_ms = lone.filter(is_unqueued).and_then(|first| first.stats.queue_ms).unwrap_or(0.0);
        let interval: Interval = rung.visits.iter().rev().take(GATE_VISITS).rev().map(|visit| &visit.interval).sum();
        Gate::full(mount, &self.settings, &interval, &flow, unloaded_queue_ms)
    }

    /// Throughput for each request in flight while nothing waits.
    fn slope(&self) -> Option<f64> {
        let reference = self.reference()?;
        // A cold first window, or one slow moment in the climb, would otherwise move the knee.
        let agrees = |rung: &&Rung| {
            let shortfall = (reference.throughput_per_request() / rung.throughput_per_request()).ln();
            shortfall <= 3.0 * reference.error().hypot(rung.sampling_variance.sqrt()).max(reference.scatter())
        };
        let weight = |rung: &Rung| rung.load * rung.stats.seconds;
        let sum = |part: &dyn Fn(&Rung) -> f64| self.unloaded().iter().filter(agrees).map(part).sum::<f64>();
        let pooled = ratio(sum(&|rung| weight(rung) * rung.throughput_per_request()), sum(&weight))?;
        // Shallow steps can be slower than loaded ones: on a cold path, on idle cores, or with one slow connection.
        let at_least = |rung: &Rung| rung.throughput_per_request() * (-3.5 * rung.error()).exp();
        let is_well_known = |rung: &&Rung| rung.stats.iops * rung.stats.seconds >= 50.0 * (1.0 + self.request_variance);
        largest(self.rungs.iter().filter(is_well_known).map(at_least).chain([pooled]))
    }

    fn hints(&self) -> Option<Hints> {
        let knee_error = self.summit().and_then(|summit| self.latency_growth(summit)).map(|growth| growth.error);
        Some(Hints {
            slope: self.slope()?,
            // The rounds end when the error looks small, so it tends to look too small.
            slope_error: (1.2 * knee_error?).max(0.025),
            capped: self.gated().is_some(),
            has_fallen: Some(Fall::confirmed(&self.rungs).is_some()),
            gain_error: self.last_doubling().map_or(0.0, |(half, deepest)| deepest.over(half).error),
        })
    }
}
