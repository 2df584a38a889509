"""Loads a checkpoint with the safetensors library, and prints how long that took."""

import argparse
import importlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CHUNK_BYTES = 1 << 20


def prefetch(path: Path, threads: int) -> None:
    """Reads the file into the page cache, a part on each thread."""
    size = path.stat().st_size
    part_bytes = -(-size // threads)

    def read_part(start: int) -> None:
        # Read-ahead follows one stream for each open file.
        with path.open("rb", buffering=0) as file:
            for offset in range(start, min(start + part_bytes, size), CHUNK_BYTES):
                os.pread(file.fileno(), CHUNK_BYTES, offset)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(read_part, range(0, size, part_bytes)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--prefetch-threads", type=int, default=0)
    arguments = parser.parse_args()
    # By name, so that the type checker does not need the library.
    load_file = importlib.import_module("safetensors.numpy").load_file

    started = time.monotonic()
    if arguments.prefetch_threads:
        prefetch(arguments.checkpoint, arguments.prefetch_threads)
    tensors = load_file(arguments.checkpoint)
    seconds = time.monotonic() - started
    print(f"loaded {len(tensors)} tensors in {seconds:.1f} s, with {arguments.prefetch_threads} prefetching threads")


if __name__ == "__main__":
    main()
