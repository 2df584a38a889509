//! Buffered writes that end in fsync, as a checkpoint is saved. Each stream has a file and a thread of its own.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::noise::Cut;
use super::scratch::{FILES, Scratch};
use super::throttle::Throttle;
use crate::measure::memory::BUFFER_CAP_BYTES;
use crate::measure::protocol::SaveOrder;
use crate::measure::shared_counters::{Counters, now_ns};
use crate::run::Saves;
use crate::units;

const PAUSE: Duration = Duration::from_millis(5);

/// The most streams that have room for a block each.
pub fn most_streams(scratch: &Scratch, block_bytes: u64) -> Result<u32> {
    let fit = |streams: &usize| scratch.bytes_each(*streams).min(BUFFER_CAP_BYTES / *streams as u64) >= block_bytes;
    let most = (1..=FILES).take_while(fit).count();
    let (block, room) = (units::size(block_bytes), units::size(scratch.bytes));
    ensure!(most > 0, "{room} of scratch space has no room for a block of {block}; raise --scratch-size");
    Ok(most as u32)
}

/// Makes the data for any number of streams, so that this is no part of a save's time.
pub fn prepare(scratch: &Scratch, block_bytes: u64) {
    if let Ok(streams) = most_streams(scratch, block_bytes) {
        scratch.noise.prepare(Cut { block_bytes, lanes: streams as usize }, streams);
    }
}

/// Returns once every stream's fsync has. The size of the save is the one that was ordered, as far as there is room.
pub fn save(scratch: &Scratch, order: SaveOrder, counters: &'static Counters) -> Result<Saves> {
    let (streams, block_bytes) = (order.streams as usize, order.block_bytes);
    let blocks = order.bytes_each.div_ceil(block_bytes).min(scratch.bytes_each(streams) / block_bytes);
    let (cut, throttle) =
        (Cut { block_bytes, lanes: streams }, Throttle::new(counters, order.max_bytes_per_second, now_ns()));
    let stream = Stream { scratch, counters, throttle, cut, blocks, is_paced: order.max_bytes_per_second.is_some() };
    scratch.noise.prepare(cut, order.streams);
    std::thread::scope(|scope| {
        let start = |(lane, file)| {
            let (stream, builder) = (&stream, std::thread::Builder::new().name("nfstune-write".into()));
            builder.spawn_scoped(scope, move || stream.write(lane, file))
        };
        let threads: io::Result<Vec<_>> = scratch.files.iter().take(streams).enumerate().map(start).collect();
        let threads = threads.context("cannot start a writing thread; raise `ulimit -u`")?.into_iter();
        let ended = threads.map(|thread| thread.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())));
        ended.sum::<io::Result<_>>().map_err(|error| scratch.failure(&error))
    })
}

struct Stream<'a> {
    scratch: &'a Scratch,
    counters: &'a Counters,
    throttle: Throttle,
    cut: Cut,
    blocks: u64,
    is_paced: bool,
}

impl Stream<'_> {
    fn write(&self, lane: usize, file: &File) -> io::Result<Saves> {
        let (mut buffers, block_bytes) = (self.scratch.noise.buffers(self.cut, lane), self.cut.block_bytes);
        let (started_ns, awake_before_ns, mut offset) = (now_ns(), awake_ns(), 0);
        while offset < self.blocks * block_bytes && self.wait_for_turn() {
            let (number, block) = buffers.take(offset);
            file.write_all_at(block, offset)?;
            buffers.give_back(number);
            if self.is_paced {
                start_sending(file);
            }
            offset += block_bytes;
            self.counters.beat();
        }
        let written_ns = now_ns();
        let copying_ns = awake_ns().saturating_sub(awake_before_ns).min(written_ns - started_ns);
        file.sync_all()?;
        let ended_ns = now_ns();
        Ok(Saves {
            files: 1,
            bytes: offset,
            copying_us: copying_ns / 1000,
            held_us: (written_ns - started_ns - copying_ns) / 1000,
            fsync_us: (ended_ns - written_ns) / 1000,
        })
    }

    /// False when it is time to stop.
    fn wait_for_turn(&self) -> bool {
        while !self.counters.cancelled.load(Relaxed) && !self.counters.spent.load(Relaxed) {
            if self.throttle.admit(1, self.cut.block_bytes, now_ns()) == 1 {
                return true;
            }
            self.counters.beat();
            std::thread::sleep(PAUSE);
        }
        false
    }
}

/// The time for which this thread has run, or has waited for a core.
fn awake_ns() -> u64 {
    let waited = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    let waited_ns = waited.split_whitespace().nth(1).and_then(|ns| ns.parse().ok()).unwrap_or(0);
    let ran = nix::time::clock_gettime(nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID).map_or(Duration::ZERO, Into::into);
    ran.as_nanos() as u64 + waited_ns
}

/// Left to the kernel, paced writes would gather in the cache and go out at full speed.
fn start_sending(file: &File) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}
