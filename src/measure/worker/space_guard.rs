//! Ends a write sweep before the disk is full. Each node keeps to its own bound, but many may be sweeping at once.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::parent;
use super::place::Place;
use crate::measure::shared_counters::Counters;
use crate::units::size;

const INTERVAL: Duration = Duration::from_secs(1);

/// `free_bytes` were free at first, and the sweep's own files may take `own_bytes` of them.
pub fn start(place: Place, name: String, free_bytes: u64, own_bytes: u64, counters: &'static Counters) -> Result<()> {
    let least_bytes = free_bytes.saturating_sub(own_bytes) / 2;
    let guard = move || {
        let written = || (counters.totals().reads, counters.heartbeat.load(Relaxed));
        let mut seen = written();
        let left_bytes = loop {
            std::thread::sleep(INTERVAL);
            let has_written = std::mem::replace(&mut seen, written()) != seen;
            if has_written
                && let Ok(Some(left_bytes)) = place.free_bytes()
                && left_bytes < least_bytes
            {
                break left_bytes;
            }
        };
        let (before, now) = (size(free_bytes), size(left_bytes));
        parent::report(&anyhow!(
            "the free space in {name} fell from {before} to {now}, so the sweep stopped writing; lower --scratch-size, \
             or give --clients if other nodes sweep at the same time"
        ));
        counters.cancel();
    };
    std::thread::Builder::new().spawn(guard).map(drop).context("cannot start a thread; raise `ulimit -u`")
}
