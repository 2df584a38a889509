//! Visits that are set aside: a slow moment, or one in which a job had another load.

use std::collections::BTreeMap;

use super::rounds::sampling_variance;
use crate::detect::thresholds::BUSY_NODE;
use crate::observe::Visit;
use crate::statistics::{alike, mean, median};

/// A visit that lost less than this share of its throughput always counts.
const LEAST_LOSS: f64 = 0.10;
/// A slow moment stands out from the usual change between two visits by this many times.
const STANDS_OUT: f64 = 5.0;
/// A visit is held against this many, itself among them, that are nearest in time.
const NEIGHBOURS: usize = 5;
/// A rise in the cores' busy share that their coarse ticks do not explain, in a window of this length.
const BUSIER: f64 = 0.04;
const TICKED_SECONDS: f64 = 0.5;

pub(super) fn set_aside(depths: &mut BTreeMap<u32, Vec<Visit>>, request_variance: f64) {
    depths.values_mut().for_each(drop_other_loads);
    depths.values_mut().for_each(drop_starved);
    let changes = depths.values().flat_map(|visits| visits.windows(2));
    let usual = median(changes.map(|pair| (pair[1].throughput() / pair[0].throughput()).ln().abs())).unwrap_or(0.0);
    let is_slow = |visit: &Visit, others: f64| {
        let by_chance = usual.max(sampling_variance(visit, request_variance).sqrt());
        (others / visit.throughput()).ln() > LEAST_LOSS.max(STANDS_OUT * by_chance)
    };
    depths.values_mut().for_each(|visits| drop_hiccups(visits, is_slow));
    drop_dips(depths, is_slow);
}

/// Only like loads can be averaged, so a job that comes and goes counts with the load that it mostly had.
fn drop_other_loads(visits: &mut Vec<Visit>) {
    let mut loads: Vec<f64> = visits.iter().map(Visit::load).collect();
    loads.sort_by(f64::total_cmp);
    let Some(usual) = loads.get(loads.len() / 2) else { return };
    visits.retain(|visit| is_like_load(visit, *usual));
}

pub fn is_like_load(visit: &Visit, load: f64) -> bool {
    alike(visit.load(), load, 1.0 + LEAST_LOSS)
}

/// Drops the visits that took more of a nearly full CPU than the depth's fastest, and gave clearly less. This node held
/// them up: a server that slows down leaves the CPU with less to do.
fn drop_starved(visits: &mut Vec<Visit>) {
    let busy = |visit: &Visit| visit.interval.cpu.all_cores.filter(|_| visit.stats.seconds >= TICKED_SECONDS);
    let fastest = visits.iter().max_by(|a, b| a.throughput().total_cmp(&b.throughput()));
    let Some((best, then)) = fastest.and_then(|visit| Some((visit.throughput(), busy(visit)?))) else { return };
    let is_starved = |visit: &Visit| busy(visit) >= Some(BUSY_NODE.max(then + BUSIER));
    visits.retain(|visit| !is_starved(visit) || visit.throughput() >= (1.0 - 0.7 * LEAST_LOSS) * best);
}

/// Drops a visit that was slow among its neighbours in time. A change that lasts has slow neighbours, and stays.
fn drop_hiccups(visits: &mut Vec<Visit>, is_slow: impl Fn(&Visit, f64) -> bool) {
    let rates: Vec<f64> = visits.iter().map(Visit::throughput).collect();
    // An odd number, so that the median is one of them.
    let width = if rates.len() < NEIGHBOURS { 3 } else { NEIGHBOURS };
    let Some(last_start) = rates.len().checked_sub(width) else { return };
    let mut places = 0..rates.len();
    visits.retain(|visit| {
        let start = places.next().unwrap_or(0).saturating_sub(width / 2).min(last_start);
        let mut near = rates[start..start + width].to_vec();
        near.sort_by(f64::total_cmp);
        !is_slow(visit, near[width / 2])
    });
}

/// Drops a depth's only visit where the depths on both sides gave clearly more. No queue makes such a dip.
fn drop_dips(depths: &mut BTreeMap<u32, Vec<Visit>>, is_slow: impl Fn(&Visit, f64) -> bool) {
    let level = |visits: &[Visit]| mean(visits.iter().map(Visit::throughput)).unwrap_or(0.0);
    let all: Vec<&Vec<Visit>> = depths.values().collect();
    let dip = |three: &[&Vec<Visit>]| match three[1].as_slice() {
        [only] if is_slow(only, level(three[0]).min(level(three[2]))) => Some(only.requests),
        _ => None,
    };
    let dips: Vec<u32> = all.windows(3).filter_map(dip).collect();
    depths.retain(|requests, _| !dips.contains(requests));
}
