//! A model of a server with known limits. It has no clock and does no I/O: times are passed in.
//!
//! A waiting call starts at the instant that its predecessor was due, however late the relay
//! wakes up, so a cap of n gives exactly n / service calls a second.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::time::Duration;

use crate::limits::Limits;
use crate::rpc::{OVER_QUOTA, Operation, TRY_LATER};
use crate::tenants;

const TAIL_TIMES: f64 = 5.0;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId {
    pub connection: usize,
    pub xid: u32,
}

struct Waiting {
    id: CallId,
    operation: Operation,
    bytes: u64,
    arrived: Duration,
}

/// Something that moves bytes at a rate, one call after another.
#[derive(Default)]
struct Pipe {
    free: Duration,
}

impl Pipe {
    fn transfer_end(&mut self, start: Duration, bytes: f64, bytes_per_second: Option<u64>) -> Duration {
        if let Some(rate) = bytes_per_second {
            self.free = self.free.max(start) + Duration::from_secs_f64(bytes / rate as f64);
        }
        self.free
    }
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Waiting>,
    in_service: usize,
    pipe: Pipe,
}

/// Its own times count from the first call, and leave out the pauses.
#[derive(Default)]
pub struct Server {
    limits: Limits,
    queues: BTreeMap<usize, Queue>,
    in_service: BinaryHeap<Reverse<(Duration, CallId)>>,
    held: usize,
    first_call: Option<(Duration, CallId)>,
    bytes_started: u64,
    bytes_unstable: u64,
    link: Pipe,
    disk: Pipe,
    draws: u64,
}

impl Server {
    pub fn new(limits: Limits) -> Self {
        Self { limits, ..Self::default() }
    }

    /// The error that a call gets in place of its answer.
    pub fn refusal(&self, operation: Operation) -> Option<u32> {
        let is_over_quota = self.limits.quota_bytes.is_some_and(|most| self.bytes_started >= most);
        let is_full = self.limits.refuse_past.is_some_and(|most| self.held >= most);
        match operation {
            Operation::Write { .. } if is_over_quota => Some(OVER_QUOTA),
            _ => (operation.moves_data() && is_full).then_some(TRY_LATER),
        }
    }

    pub fn is_stuck(&self, connection: usize, now: Duration) -> bool {
        let since = self.first_call.filter(|(_, first)| first.connection == connection).map(|(then, _)| now - then);
        self.limits.stuck_after.is_some_and(|after| since >= Some(after))
    }

    pub fn arrive(&mut self, id: CallId, operation: Operation, bytes: u32, now: Duration) {
        let arrived = self.limits.pauses.worked(now - self.first_call.get_or_insert((now, id)).0);
        self.held += 1;
        let call = Waiting { id, operation, bytes: bytes.into(), arrived };
        self.queues.entry(id.connection).or_default().waiting.push_back(call);
        while self.start_next(arrived).is_some() {}
    }

    pub fn next_due(&self) -> Option<Duration> {
        let Reverse((due, _)) = self.in_service.peek()?;
        Some(self.first_call?.0 + self.limits.pauses.age(*due))
    }

    /// Takes a call that was due by `now`, if there is one.
    pub fn finish(&mut self, now: Duration) -> Option<CallId> {
        self.next_due().filter(|due| *due <= now)?;
        let Reverse((due, id)) = self.in_service.pop()?;
        self.held -= 1;
        self.queues.get_mut(&id.connection)?.in_service -= 1;
        while self.start_next(due).is_some() {}
        Some(id)
    }

    /// Starts the longest-waiting call that the caps allow.
    fn start_next(&mut self, at: Duration) -> Option<()> {
        let has_room = |in_service, cap: Option<usize>| cap.is_none_or(|cap| in_service < cap);
        let left_by_tenants = self.wandered(self.limits.total_wander, at);
        let total = self.limits.total.map(|total| (total as f64 * left_by_tenants).round().max(1.0) as usize);
        if !has_room(self.in_service.len(), total) {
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
        let speed = self.wandered(self.limits.wander, start);
        let served = self.flush_end(&call, start) + self.service_time(&call, start).div_f64(speed);
        let due = served.max(self.transfer_end(&call, start, speed)?);
        self.in_service.push(Reverse((due, call.id)));
        Some(())
    }

    fn service_time(&mut self, call: &Waiting, age: Duration) -> Duration {
        let jitter = self.limits.jitter.as_secs_f64() * (2.0 * self.draw() - 1.0);
        let tail = tenants::tail(self.limits.tail_share, self.limits.tail_times.unwrap_or(TAIL_TIMES), self.draw());
        let limits = &self.limits;
        let changed = limits.after.is_some_and(|after| age >= after)
            || limits.after_bytes.is_some_and(|bytes| self.bytes_started >= bytes);
        let own = match call.operation {
            Operation::Write { stable: true } => limits.stable,
            Operation::Commit => limits.commit,
            _ => None,
        };
        let base = own.or(limits.later.filter(|_| changed)).unwrap_or(limits.service).as_secs_f64();
        let overload = limits.slow_past.map_or(1.0, |most| (self.held as f64 / most as f64).max(1.0));
        let drift = 1.0 + limits.drift_per_second * age.as_secs_f64();
        let is_first = self.first_call.is_some_and(|(_, first)| first.connection == call.id.connection);
        let connection = limits.slow_connection.filter(|_| is_first).unwrap_or(1.0);
        Duration::from_secs_f64((base + jitter).max(0.0) * overload.powi(2) * drift * tail * connection)
    }

    fn transfer_end(&mut self, call: &Waiting, start: Duration, speed: f64) -> Option<Duration> {
        self.bytes_started += call.bytes;
        let (bytes, limits) = (call.bytes as f64, &self.limits);
        let shared = self.link.transfer_end(start, bytes / speed, limits.bytes_per_second);
        let own = &mut self.queues.get_mut(&call.id.connection)?.pipe;
        Some(shared.max(own.transfer_end(start, bytes, limits.connection_bytes_per_second)))
    }

    /// A COMMIT first waits for the unstable writes to reach the disk.
    fn flush_end(&mut self, call: &Waiting, start: Duration) -> Duration {
        match call.operation {
            Operation::Write { stable: false } => self.bytes_unstable += call.bytes,
            Operation::Commit => {
                let bytes = std::mem::take(&mut self.bytes_unstable) as f64;
                return self.disk.transfer_end(start, bytes, self.limits.commit_bytes_per_second).max(start);
            }
            _ => {}
        }
        start
    }

    fn wandered(&self, share: f64, age: Duration) -> f64 {
        let Limits { seed, wander_seconds, .. } = &self.limits;
        if share == 0.0 { 1.0 } else { 1.0 + share * tenants::wander(*seed, wander_seconds, age) }
    }

    fn draw(&mut self) -> f64 {
        self.draws += 1;
        tenants::draw(&[self.limits.seed, self.draws])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::tests::parse;

    fn server(limits: &str) -> Server {
        Server::new(parse(&format!("service=100 {limits}")).unwrap().limits)
    }

    /// Reads finished in each of ten seconds, with `depth` held on each of `connections`.
    fn each_second(limits: &str, connections: usize, depth: u32) -> [usize; 10] {
        let (mut server, began) = (server(limits), Duration::from_secs(7));
        for connection in 0..connections {
            (0..depth).for_each(|xid| server.arrive(CallId { connection, xid }, Operation::Read, 4096, began));
        }
        let mut counts = [0; 10];
        while let Some(now) = server.next_due().filter(|due| *due - began <= Duration::from_secs(10)) {
            let id = server.finish(now).unwrap();
            server.arrive(id, Operation::Read, 4096, now);
            counts[(now - began).as_secs_f64().ceil() as usize - 1] += 1;
        }
        counts
    }

    fn finished(limits: &str, connections: usize, depth: u32) -> usize {
        each_second(limits, connections, depth).iter().sum()
    }

    #[test]
    fn connections_add_throughput_until_the_total_cap() {
        assert_eq!([1, 2, 4].map(|count| finished("per_connection=8 total=20", count, 32)), [800, 1600, 2000]);
    }

    #[test]
    fn a_byte_rate_binds_only_past_its_knee() {
        assert_eq!([5, 50].map(|depth| finished("rate=400K", 1, depth)), [500, 1000]);
    }

    #[test]
    fn each_connection_has_its_own_rate_under_the_overall_one() {
        assert_eq!([1, 2].map(|count| finished("connection_rate=400K rate=1000K", count, 50)), [1000, 2000]);
        assert!(finished("connection_rate=400K rate=1000K", 4, 50).abs_diff(2500) <= 25);
    }

    #[test]
    fn throughput_halves_at_twice_the_slow_down_threshold() {
        assert_eq!(finished("slow_past=10", 1, 10), 1000);
        assert!(finished("slow_past=10", 1, 20).abs_diff(500) <= 20);
    }

    #[test]
    fn service_slows_once_the_burst_is_spent() {
        assert_eq!(finished("later=200 after_bytes=200K", 1, 1), 75);
    }

    #[test]
    fn only_one_connection_is_slow() {
        assert_eq!(finished("slow_connection=10", 3, 1), 10 + 100 + 100);
    }

    #[test]
    fn a_wandering_speed_moves_the_rate_and_leaves_the_knee() {
        let at = |depth| each_second("total=20 wander=30 wander_over=2 seed=3", 1, depth);
        assert_eq!(at(20), at(80));
        let (least, most) = (at(20).into_iter().min().unwrap(), at(20).into_iter().max().unwrap());
        assert!(least >= 120 && most <= 280 && most - least >= 40, "{:?}", at(20));
    }

    #[test]
    fn a_wandering_total_moves_the_plateau_and_nothing_below_it() {
        let at = |depth| each_second("total=20 total_wander=30 wander_over=2 seed=3", 1, depth);
        assert_eq!(at(14), [140; 10]);
        assert!(at(80).iter().all(|count| (140..=260).contains(count)) && at(80) != [200; 10]);
    }

    #[test]
    fn a_tail_lowers_the_rate_by_its_mean() {
        assert!(finished("tail=2", 1, 100).abs_diff(8550) < 300);
    }

    #[test]
    fn nothing_is_answered_during_a_pause() {
        assert_eq!(each_second("pause=2 pause_at=1.05 pause_every=5", 1, 1), [10, 0, 0, 10, 10, 10, 0, 0, 10, 10]);
    }

    #[test]
    fn stable_writes_and_commits_take_their_own_time() {
        let (mut server, mut now) = (server("stable=300 commit=20 commit_rate=2M"), Duration::ZERO);
        let [stable, unstable] = [true, false].map(|stable| (Operation::Write { stable }, 1 << 20));
        let taken = [stable, unstable, (Operation::Commit, 0), (Operation::Commit, 0)].map(|(operation, bytes)| {
            let began = now;
            server.arrive(CallId { connection: 0, xid: 0 }, operation, bytes, began);
            now = server.next_due().unwrap();
            server.finish(now);
            (now - began).as_millis()
        });
        assert_eq!(taken, [300, 100, 520, 20]);
    }
}
