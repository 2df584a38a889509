//! A simulated node on a simulated clock, which the real sweep drives as it drives the engine.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use nfstune::advice::Adviser;
use nfstune::host::Mount;
use nfstune::measure::{Executor, Halt, Reader, Subject};
use nfstune::plan::{MAX_DEPTH, StepOrder, schedule};
use nfstune::run::{HostSnapshot, Load, Run, Silence, Step, Target, Tick, Workload};
use nfstune::workflow::sweep::{self, Request};

use super::chain::Chain;
use super::kernel::{self, Counters};
use super::weather::Weather;

const MOUNT_SECONDS: f64 = 1.0;
/// What it takes to read the counters, at each end of a window.
const SAMPLE_SECONDS: f64 = 0.002;
/// A window's latencies are drawn for this many reads at most.
const DRAWN_LATENCIES: u64 = 40;

pub struct Rig {
    chain: Chain,
    world: RefCell<World>,
}

struct World {
    weather: Weather,
    counters: Counters,
    /// Work until the next read ends, and since the last one did, in mean gaps between reads.
    until_next: f64,
    since_last: f64,
    last_read_seconds: f64,
}

impl Rig {
    pub fn new(chain: &Chain, seed: u64) -> Self {
        let (weather, counters) = (Weather::new(&chain.tenants, seed), Counters::default());
        let world = World { weather, counters, until_next: 1.0, since_last: 0.0, last_read_seconds: 0.0 };
        Self { chain: chain.clone(), world: world.into() }
    }

    /// One block size, as `nfstune sweep` runs it.
    pub fn sweep(&self, adviser: &Adviser, max_depth: Option<u32>, trial: bool) -> Run {
        let workloads = schedule::workloads(&[self.chain.block], &[]);
        let request = Request { path: "/data".into(), workloads, max_depth, trial, ..Request::default() };
        sweep::sweep(&request, adviser, self, &mut |_| {}).unwrap()
    }
}

impl Executor for Rig {
    fn open(&self, subject: &Subject, _: &[Workload]) -> Result<Box<dyn Reader + '_>, Halt> {
        let chain = match subject {
            Subject::Trial { settings, .. } => {
                self.world.borrow_mut().pass(MOUNT_SECONDS);
                self.chain.with(*settings)
            }
            _ => self.chain.clone(),
        };
        Ok(Box::new(OpenMount { target: kernel::target(&chain), chain, world: &self.world }))
    }

    fn now(&self) -> Timestamp {
        self.world.borrow().counters.now()
    }

    fn elapsed(&self) -> Duration {
        Duration::from_secs_f64(self.world.borrow().counters.seconds)
    }

    fn wait_until(&self, moment: Timestamp) -> Result<(), Halt> {
        let seconds = moment.duration_since(self.now()).as_secs_f64().max(0.0);
        self.world.borrow_mut().pass(seconds);
        Ok(())
    }

    fn trial_obstacle(&self, _: &Mount) -> Option<String> {
        None
    }
}

struct OpenMount<'a> {
    chain: Chain,
    target: Target,
    world: &'a RefCell<World>,
}

impl Reader for OpenMount<'_> {
    fn target(&self) -> &Target {
        &self.target
    }

    fn capture(&self) -> HostSnapshot {
        kernel::snapshot(&self.chain)
    }

    fn max_depth(&self, _: Workload) -> u32 {
        MAX_DEPTH
    }

    fn obstacle(&self, _: Workload) -> Option<&str> {
        None
    }

    fn step(&mut self, workload: Workload, order: &StepOrder) -> Result<Step, Halt> {
        let (world, chain, mut silences) = (&mut *self.world.borrow_mut(), &self.chain, Vec::new());
        let deadline = world.counters.seconds + order.time_left.as_secs_f64();
        world.pass(order.stagger.as_secs_f64() + SAMPLE_SECONDS);
        world.last_read_seconds = world.counters.seconds;
        world.hold(chain, workload, order, &mut silences, |ticks, _| order.warmed_up(ticks));
        let before = world.counters.sample(chain);
        let is_done = |ticks: &[Tick], seconds: f64| order.measured(ticks) || seconds >= deadline;
        let ticks = world.hold(chain, workload, order, &mut silences, is_done);
        let after = world.counters.sample(chain);
        world.pass(SAMPLE_SECONDS);
        let total = ticks.last().copied().filter(|total| total.reads > 0).ok_or(Halt::Budget)?;
        let load = Load { ticks, latency_histogram_us: world.latencies(chain, total), silences, ..Load::default() };
        Ok(Step { depth: order.depth, block_bytes: workload.block_bytes, role: order.role, before, after, load })
    }

    fn rest(&mut self) -> Result<(), Halt> {
        Ok(())
    }
}

impl World {
    fn pass(&mut self, seconds: f64) -> f64 {
        self.counters.seconds += seconds;
        self.weather.pass(seconds)
    }

    fn hold(
        &mut self,
        chain: &Chain,
        workload: Workload,
        order: &StepOrder,
        silences: &mut Vec<Silence>,
        is_done: impl Fn(&[Tick], f64) -> bool,
    ) -> Vec<Tick> {
        let parts = workload.block_bytes.div_ceil(chain.request_bytes()) as f64;
        let (own, tick_seconds) = (f64::from(order.depth) * parts, order.tick().as_secs_f64());
        let (began, mut ticks, mut total) = (self.counters.seconds, Vec::new(), Tick::default());
        while !is_done(&ticks, self.counters.seconds) {
            if let Some(left) = chain.pauses.and_then(|pauses| pauses.left_at(self.counters.seconds)) {
                silences.push(Silence { start: self.counters.now(), microseconds: (left * 1e6) as u64 });
                self.pass(left);
            }
            let left_by_tenants = self.pass(tick_seconds);
            let load = own + chain.job.at(self.counters.seconds);
            let state = chain.among_tenants(left_by_tenants).state(load, self.counters.seconds);
            let admitted = if chain.job.goes_first { load - state.queued + state.finishing } else { load };
            let own_share = 1.0 - (load - own) / admitted;
            let per_second = state.per_second * own_share / parts;
            let reads = self.reads_in(per_second * tick_seconds, chain.scatter);
            total.elapsed_us = ((self.counters.seconds - began) * 1e6) as u64;
            if reads > 0 {
                // The last of them ended a little before the tick did.
                let ended = self.counters.seconds - (self.since_last / per_second).min(tick_seconds);
                let spell = ended - std::mem::replace(&mut self.last_read_seconds, ended);
                self.counters.book(chain, &state, reads as f64 * parts / own_share, spell);
                total.reads += reads;
                total.bytes += reads * workload.block_bytes;
                total.latency_us += (f64::from(order.depth) * spell * 1e6) as u64;
            }
            ticks.push(total);
        }
        ticks
    }

    /// Reads end after log-normal gaps. Many in one tick are drawn as their sum.
    fn reads_in(&mut self, mut work: f64, scatter: f64) -> u64 {
        if work > 20.0 * (1.0 + scatter * scatter) {
            let reads = work + work.sqrt() * scatter * self.weather.normal() + 1.0 - self.until_next.min(1.0);
            (self.since_last, self.until_next) = (reads.max(0.0).fract(), 1.0 - reads.max(0.0).fract());
            return reads as u64;
        }
        let mut reads = 0;
        while work >= self.until_next {
            work -= self.until_next;
            self.until_next = self.weather.around_one(scatter);
            reads += 1;
        }
        self.until_next -= work;
        self.since_last = work;
        reads
    }

    /// The time in queues is the same for all, and the server's own time scatters.
    fn latencies(&mut self, chain: &Chain, total: Tick) -> Vec<(u64, u64)> {
        let mean_us = total.mean_latency_us().unwrap_or(0.0);
        let service_us = (1000.0 * chain.rtt_ms).min(mean_us);
        let mut counts = BTreeMap::new();
        for _ in 0..total.reads.min(DRAWN_LATENCIES) {
            let latency_us = mean_us + service_us * (self.weather.around_one(chain.scatter) - 1.0);
            *counts.entry(latency_us as u64).or_default() += total.reads.div_ceil(DRAWN_LATENCIES);
        }
        counts.into_iter().collect()
    }
}
