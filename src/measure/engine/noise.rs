//! Data to write that a server can neither compress nor deduplicate, at next to no cost for each write.
//!
//! A pool is filled with random bytes once. Each write takes the buffer that has rested longest, and makes every page of
//! it unique.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::io;
use std::sync::{Mutex, PoisonError};

use crate::measure::memory::{BUFFER_CAP_BYTES, Mapping, PAGE_BYTES};
use crate::units::MIB;

/// A thread goes through this much before it uses a buffer again, which is further than xz looks back for repeats.
const LEAST_TURN_BYTES: u64 = 9 * MIB;
/// The start of each buffer is made anew for every write, so that a label can take its place.
pub const LABEL_BYTES: usize = 128;
const WORD_BYTES: usize = size_of::<u64>();

pub struct Noise {
    pool: Mapping,
    filled_bytes: Mutex<usize>,
    /// What every file begins with.
    label: [u8; LABEL_BYTES],
}

/// How the pool is cut into buffers, which the threads get in turn.
#[derive(Clone, Copy)]
pub struct Cut {
    pub block_bytes: u64,
    pub lanes: usize,
}

impl Cut {
    fn stride(self) -> usize {
        (self.block_bytes as usize).next_multiple_of(PAGE_BYTES)
    }

    pub fn most_buffers_each(self) -> usize {
        BUFFER_CAP_BYTES as usize / self.stride() / self.lanes
    }

    fn least_buffers_each(self) -> usize {
        (LEAST_TURN_BYTES as usize).div_ceil(self.stride()).min(self.most_buffers_each())
    }
}

impl Noise {
    pub fn new(label: [u8; LABEL_BYTES]) -> io::Result<Self> {
        Ok(Self { pool: Mapping::buffer(BUFFER_CAP_BYTES as usize)?, filled_bytes: Mutex::new(0), label })
    }

    /// Fills the buffers that this many writes in flight need. It comes before any thread is told to use them.
    pub fn prepare(&self, cut: Cut, depth: u32) {
        let each = (depth as usize).div_ceil(cut.lanes).clamp(cut.least_buffers_each(), cut.most_buffers_each());
        let mut filled_bytes = self.filled_bytes.lock().unwrap_or_else(PoisonError::into_inner);
        let missing_bytes = (each * cut.lanes * cut.stride()).saturating_sub(*filled_bytes);
        // SAFETY: the range lies within the pool, past every buffer that has been prepared for use.
        let unfilled = unsafe { std::slice::from_raw_parts_mut(self.pool.as_ptr().add(*filled_bytes), missing_bytes) };
        fastrand::Rng::new().fill(unfilled);
        *filled_bytes += missing_bytes;
    }

    /// One thread's buffers. All that exist at one time must be of the same cut, each of another lane.
    pub fn buffers(&self, cut: Cut, lane: usize) -> Buffers<'_> {
        let count = cut.least_buffers_each();
        Buffers { noise: self, cut, lane, count, resting: (0..count).collect(), generator: fastrand::Rng::new() }
    }
}

pub struct Buffers<'a> {
    noise: &'a Noise,
    cut: Cut,
    lane: usize,
    count: usize,
    resting: VecDeque<usize>,
    generator: fastrand::Rng,
}

impl Buffers<'_> {
    /// A buffer's number, and a block that has never been written. It stays as it is until the number is given back.
    pub fn take(&mut self, file_offset: u64) -> (usize, &[u8]) {
        let number = self.resting.pop_front().unwrap_or_else(|| {
            self.count += 1;
            self.count - 1
        });
        assert!(number < self.cut.most_buffers_each(), "the depth is bounded by the buffers");
        let start = (number * self.cut.lanes + self.lane) * self.cut.stride();
        // SAFETY: the buffer lies within the pool, no other lane has it, and no write is using it.
        let block = unsafe {
            std::slice::from_raw_parts_mut(self.noise.pool.as_ptr().add(start), self.cut.block_bytes as usize)
        };
        for page in block.chunks_mut(PAGE_BYTES).skip(1) {
            let length = WORD_BYTES.min(page.len());
            self.generator.fill(&mut page[..length]);
        }
        match file_offset {
            0 => block[..LABEL_BYTES].copy_from_slice(&self.noise.label),
            _ => self.generator.fill(&mut block[..LABEL_BYTES]),
        }
        (number, block)
    }

    pub fn give_back(&mut self, number: usize) {
        self.resting.push_back(number);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_page_comes_twice_and_no_part_of_one_within_a_turn() {
        let (noise, cut) = (Noise::new([b'#'; LABEL_BYTES]).unwrap(), Cut { block_bytes: MIB, lanes: 1 });
        noise.prepare(cut, 1);
        let (mut buffers, mut written) = (noise.buffers(cut, 0), Vec::new());
        for offset in (0..2 * LEAST_TURN_BYTES).step_by(MIB as usize) {
            let (number, block) = buffers.take(offset);
            written.extend_from_slice(block);
            buffers.give_back(number);
        }
        let are_unique =
            |bytes: &[u8], length| bytes.chunks(length).collect::<HashSet<_>>().len() == bytes.len() / length;
        assert!(are_unique(&written, PAGE_BYTES) && are_unique(&written[..LEAST_TURN_BYTES as usize], 256));
        let labels = written.chunks(LABEL_BYTES).enumerate().filter(|(_, part)| **part == noise.label);
        assert_eq!(labels.map(|(place, _)| place).collect::<Vec<_>>(), [0]);
    }
}
