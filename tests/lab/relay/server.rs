//! A model of a server with known limits. It has no clock and does no I/O: times are passed in.
//!
//! A waiting call starts at the instant that its predecessor was due, however late the relay
//! wakes up, so a cap of n gives exactly n / service calls a second.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::time::Duration;

use crate::limits::Limits;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId {
    pub connection: usize,
    pub xid: u32,
}

struct Waiting {
    id: CallId,
    bytes: u32,
    arrived: Duration,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Waiting>,
    in_service: usize,
}

#[derive(Default)]
pub struct Server {
    limits: Limits,
    queues: BTreeMap<usize, Queue>,
    in_service: BinaryHeap<Reverse<(Duration, CallId)>>,
    held: usize,
    first_call: Option<Duration>,
    bytes_started: u64,
    link_free: Duration,
    draws: u64,
}

impl Server {
    pub fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    pub fn refuses(&self) -> bool {
        self.limits.refuse_past.is_some_and(|most| self.held >= most)
    }

    pub fn arrive(&mut self, id: CallId, bytes: u32, now: Duration) {
        self.held += 1;
        self.queues.entry(id.connection).or_default().waiting.push_back(Waiting { id, bytes, arrived: now });
        self.start_next(now);
    }

    pub fn next_due(&self) -> Option<Duration> {
        self.in_service.peek().map(|Reverse((due, _))| *due)
    }

    /// Takes a call that was due by `now`, if there is one.
    pub fn finish(&mut self, now: Duration) -> Option<CallId> {
        self.next_due().filter(|due| *due <= now)?;
        let Reverse((due, id)) = self.in_service.pop()?;
        self.held -= 1;
        self.queues.get_mut(&id.connection)?.in_service -= 1;
        self.start_next(due);
        Some(id)
    }

    /// Starts the longest-waiting call that the caps allow.
    fn start_next(&mut self, at: Duration) -> Option<()> {
        let has_room = |in_service, cap: Option<usize>| cap.is_none_or(|cap| in_service < cap);
        if !has_room(self.in_service.len(), self.limits.total) {
            return None;
        }
        let queue = self
            .queues
            .values_mut()
            .filter(|queue| !queue.waiting.is_empty() && has_room(queue.in_service, self.limits.per_connection))
            .min_by_key(|queue| queue.waiting[0].arrived)?;
        let call = queue.waiting.pop_front()?;
        queue.in_service += 1;
        let start = at.max(call.arrived);
        let due = (start + self.service_time(start)).max(self.transfer_end(start, call.bytes));
        self.in_service.push(Reverse((due, call.id)));
        Some(())
    }

    fn service_time(&mut self, start: Duration) -> Duration {
        let age = start.saturating_sub(*self.first_call.get_or_insert(start));
        let jitter = self.limits.jitter.as_secs_f64() * self.draw();
        let limits = &self.limits;
        let changed = limits.after.is_some_and(|after| age >= after)
            || limits.after_bytes.is_some_and(|bytes| self.bytes_started >= bytes);
        let base = limits.later.filter(|_| changed).unwrap_or(limits.service).as_secs_f64();
        let overload = limits.slow_past.map_or(1.0, |most| (self.held as f64 / most as f64).max(1.0));
        let drift = 1.0 + limits.drift_per_second * age.as_secs_f64();
        Duration::from_secs_f64((base + jitter).max(0.0) * overload.powi(2) * drift)
    }

    fn transfer_end(&mut self, start: Duration, bytes: u32) -> Duration {
        self.bytes_started += u64::from(bytes);
        if let Some(rate) = self.limits.bytes_per_second {
            self.link_free = self.link_free.max(start) + Duration::from_secs_f64(f64::from(bytes) / rate as f64);
        }
        self.link_free
    }

    /// A repeatable number from -1 to 1, from a linear congruential generator's top bits.
    fn draw(&mut self) -> f64 {
        self.draws = self.draws.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.draws >> 32) as f64 / f64::from(1u32 << 31) - 1.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SERVICE: Duration = Duration::from_millis(100);

    /// Calls finished in ten seconds, with `depth` held on each of `connections`.
    fn finished(limits: Limits, connections: usize, depth: u32) -> usize {
        let mut server = Server::new(Limits { service: SERVICE, ..limits });
        for connection in 0..connections {
            (0..depth).for_each(|xid| server.arrive(CallId { connection, xid }, 4096, Duration::ZERO));
        }
        let mut count = 0;
        while let Some(now) = server.next_due().filter(|due| *due <= 100 * SERVICE) {
            let id = server.finish(now).unwrap();
            server.arrive(id, 4096, now);
            count += 1;
        }
        count
    }

    #[test]
    fn connections_add_throughput_until_the_total_cap() {
        let limits = Limits { per_connection: Some(8), total: Some(20), ..Limits::default() };
        assert_eq!([1, 2, 4].map(|connections| finished(limits.clone(), connections, 32)), [800, 1600, 2000]);
    }

    #[test]
    fn a_byte_rate_binds_only_past_its_knee() {
        let limits = Limits { bytes_per_second: Some(4096 * 100), ..Limits::default() };
        assert_eq!([5, 50].map(|depth| finished(limits.clone(), 1, depth)), [500, 1000]);
    }

    #[test]
    fn throughput_halves_at_twice_the_slow_down_threshold() {
        let limits = Limits { slow_past: Some(10), ..Limits::default() };
        assert_eq!(finished(limits.clone(), 1, 10), 1000);
        assert!(finished(limits, 1, 20).abs_diff(500) <= 20);
    }

    #[test]
    fn service_slows_once_the_burst_is_spent() {
        let limits = Limits { later: Some(2 * SERVICE), after_bytes: Some(50 * 4096), ..Limits::default() };
        assert_eq!(finished(limits, 1, 1), 75);
    }
}
