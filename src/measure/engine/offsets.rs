//! Where direct reads go: through the data in order, or anywhere in it.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::units::MIB;

/// A sequential thread reads this much of one file before it takes the next stretch, from the next file.
const STRETCH_BYTES: u64 = 16 * MIB;

/// One thread's supply of places to read. Each is a file's index and an offset.
pub struct Offsets<'a> {
    /// Largest first. Each holds a block at least.
    file_bytes: &'a [u64],
    block_bytes: u64,
    order: Order<'a>,
}

enum Order<'a> {
    /// The cursor counts the stretches that all threads have taken.
    Sequential {
        cursor: &'a AtomicU64,
        file: usize,
        blocks: Range<u64>,
    },
    Random {
        generator: fastrand::Rng,
        all_blocks: u64,
    },
}

impl<'a> Offsets<'a> {
    pub fn sequential(file_bytes: &'a [u64], block_bytes: u64, cursor: &'a AtomicU64) -> Self {
        Self { file_bytes, block_bytes, order: Order::Sequential { cursor, file: 0, blocks: 0..0 } }
    }

    pub fn random(file_bytes: &'a [u64], block_bytes: u64, generator: fastrand::Rng) -> Self {
        let all_blocks = file_bytes.iter().map(|bytes| bytes / block_bytes).sum();
        Self { file_bytes, block_bytes, order: Order::Random { generator, all_blocks } }
    }

    pub fn take(&mut self) -> (usize, u64) {
        let block_bytes = self.block_bytes;
        match &mut self.order {
            Order::Sequential { cursor, file, blocks } => loop {
                if let Some(block) = blocks.next() {
                    return (*file, block * block_bytes);
                }
                let (next_file, start) = stretch(self.file_bytes, cursor.fetch_add(1, Relaxed));
                let end = (start + STRETCH_BYTES).div_ceil(block_bytes).min(self.file_bytes[next_file] / block_bytes);
                (*file, *blocks) = (next_file, start.div_ceil(block_bytes)..end);
            },
            Order::Random { generator, all_blocks } => {
                let (mut file, mut block) = (0, generator.u64(..*all_blocks));
                while block >= self.file_bytes[file] / block_bytes {
                    block -= self.file_bytes[file] / block_bytes;
                    file += 1;
                }
                (file, block * block_bytes)
            }
        }
    }
}

/// The file and offset of a stretch. Each round takes one from every file that has any left.
fn stretch(file_bytes: &[u64], number: u64) -> (usize, u64) {
    let stretches = |bytes: &u64| bytes.div_ceil(STRETCH_BYTES);
    let mut left = number % file_bytes.iter().map(stretches).sum::<u64>();
    let mut round = 0;
    for (last, bytes) in file_bytes.iter().enumerate().rev() {
        let files = last as u64 + 1;
        let until_last_ends = (stretches(bytes) - round) * files;
        if left < until_last_ends {
            return ((left % files) as usize, (round + left / files) * STRETCH_BYTES);
        }
        left -= until_last_ends;
        round = stretches(bytes);
    }
    (0, 0)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const FILES: [u64; 4] = [100 * MIB + 5, 48 * MIB, 48 * MIB, 21 * MIB];

    #[test]
    fn sequential_reads_cover_all_data_before_any_is_read_again() {
        for block in [MIB, 3 * MIB, 20 * MIB] {
            let cursor = AtomicU64::new(0);
            let mut offsets = Offsets::sequential(&FILES, block, &cursor);
            let blocks: u64 = FILES.iter().map(|bytes| bytes / block).sum();
            let seen: BTreeSet<_> = (0..blocks).map(|_| offsets.take()).collect();
            assert_eq!(seen.len() as u64, blocks);
            assert!(seen.iter().all(|(file, offset)| offset + block <= FILES[*file]));
            assert_eq!(offsets.take(), (0, 0));
        }
    }

    #[test]
    fn sequential_threads_read_different_files() {
        let cursor = AtomicU64::new(0);
        let [mut one, mut other] = [(); 2].map(|()| Offsets::sequential(&FILES, MIB, &cursor));
        assert_eq!([one.take(), other.take(), one.take()], [(0, 0), (1, 0), (0, MIB)]);
    }

    #[test]
    fn random_reads_favour_no_file_beyond_its_size() {
        let mut offsets = Offsets::random(&FILES, MIB, fastrand::Rng::with_seed(1));
        let mut reads = [0_u64; 4];
        for _ in 0..217_000 {
            let (file, offset) = offsets.take();
            assert!(offset + MIB <= FILES[file] && offset % MIB == 0);
            reads[file] += 1;
        }
        for (reads, bytes) in reads.iter().zip(FILES) {
            assert!(reads.abs_diff(bytes / MIB * 1000) < 1000, "{reads}");
        }
    }
}
