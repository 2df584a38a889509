//! One step of buffered writes. Data counts only once it is on the server's disks, so the window is made of whole saves.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::halt::Halt;
use super::protocol::{Hold, Reply, Request, SaveOrder};
use super::session::Session;
use super::shared_counters::Counters;
use crate::observe;
use crate::plan::StepOrder;
use crate::run::{Load, Saves, Step, Tick};

/// Saves grow until one takes this long, and twice as long as the smallest, which shows the cost of any fsync.
const LONG_ENOUGH: Duration = Duration::from_secs(1);
const GROWTH: std::ops::RangeInclusive<f64> = 2.0..=16.0;
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A look that comes this long after the last shows that this process was suspended, and did not see the save end.
const SUSPENSION: Duration = Duration::from_secs(2);

pub fn run(session: &mut Session, hold: Hold, order: &StepOrder) -> Result<Step, Halt> {
    let save_bytes = session.save_bytes;
    let mut saver =
        Saver { awaited: session.awaited(), session, hold, last_look: Instant::now(), was_suspended: false };
    let step = saver.measure(order)?;
    if !std::mem::take(&mut saver.was_suspended) {
        return Ok(step);
    }
    saver.session.save_bytes = save_bytes;
    saver.measure(order)
}

struct Saver<'s> {
    session: &'s mut Session,
    hold: Hold,
    awaited: String,
    last_look: Instant,
    was_suspended: bool,
}

impl Saver<'_> {
    fn counters(&self) -> &Counters {
        self.session.worker.counters()
    }

    fn measure(&mut self, order: &StepOrder) -> Result<Step, Halt> {
        let (started, is_sized, mut smallest_time) = (Instant::now(), self.session.save_bytes > 0, None);
        let time_left = || order.time_left.saturating_sub(started.elapsed());
        loop {
            self.session.worker.ask(&Request::Rest, &self.awaited)?;
            let paced = self.counters().paced.load(Relaxed);
            let ((before, _), began) = (self.session.sampler.before(self.session.worker.counters()), Instant::now());
            self.last_look = began;
            let mut saves = self.save()?;

            let time = began.elapsed();
            let least_time = if is_sized { Duration::ZERO } else { 2 * *smallest_time.get_or_insert(time) };
            let wanted_time = least_time.max(order.window.unwrap_or(LONG_ENOUGH).min(LONG_ENOUGH));
            let growth = (1.5 * wanted_time.div_duration_f64(time)).clamp(*GROWTH.start(), *GROWTH.end());
            let can_grow = saves.bytes >= self.session.save_bytes && !self.was_suspended;
            if time < wanted_time && can_grow && time.mul_f64(growth).min(2 * wanted_time) < time_left() {
                self.session.save_bytes = (saves.bytes as f64 * growth) as u64;
                continue;
            }

            while began.elapsed() + time / 2 < order.window.unwrap_or_default() && time < time_left() {
                saves = [saves, self.save()?].into_iter().sum();
            }
            let (after, _) = self.session.sampler.after(self.session.worker.counters());
            let rate_limited = self.counters().paced.load(Relaxed) > paced;
            let (block_bytes, elapsed_us) = (self.hold.workload.block_bytes, after.monotonic_us - before.monotonic_us);
            let (bytes, latency_us) = (saves.bytes, saves.total_us());
            let ticks = vec![Tick { elapsed_us, reads: bytes / block_bytes, bytes, latency_us, errors: 0 }];
            let load = Load { ticks, rate_limited, saves: Some(saves), ..Load::default() };
            return Ok(Step { depth: self.hold.depth, block_bytes, role: order.role, before, after, load });
        }
    }

    fn save(&mut self) -> Result<Saves, Halt> {
        let Hold { depth: streams, workload, max_bytes_per_second, .. } = self.hold;
        let bytes_each = self.session.save_bytes.div_ceil(streams.into()).max(workload.block_bytes);
        let order = SaveOrder { streams, block_bytes: workload.block_bytes, bytes_each, max_bytes_per_second };
        self.session.worker.send(&Request::Save(order))?;
        // A long fsync shows its progress only in the mount's counters, and on a local disk not at all.
        let (awaited, mut answered) = (self.session.target.is_nfs().then_some(self.awaited.as_str()), None);
        loop {
            let reply = self.session.worker.listen(POLL_INTERVAL, awaited)?;
            self.was_suspended |= std::mem::replace(&mut self.last_look, Instant::now()).elapsed() >= SUSPENSION;
            match reply {
                Some(_) if self.counters().spent.load(Relaxed) => return Err(Halt::MaxBytes),
                Some(Reply::Saved(save)) => return Ok(save),
                Some(_) => return Err(Halt::out_of_turn()),
                None => {
                    let (sample, _) = self.session.sampler.after(self.session.worker.counters());
                    let now = observe::counters(&sample).and_then(|stats| Some(stats.bytes?.server_written));
                    if std::mem::replace(&mut answered, now) != now {
                        self.counters().beat();
                    }
                }
            }
        }
    }
}
