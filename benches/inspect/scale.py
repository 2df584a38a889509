#!/usr/bin/env python3
"""Shows that `inspect --from` grows linearly, under 2 GB of address space and 10 s.

Usage: benches/inspect/scale.py target/release/nfstune
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FIXTURE = Path(__file__).resolve().parents[2] / "fixtures/hosts/linux-6.12.json"
ADDRESS_SPACE_BYTES = 2_000_000_000
MOST_SECONDS = 10
MEGABYTES = (1, 15, 100)


def write_capture(path: Path, entry: str, size_bytes: int) -> int:
    """Repeats the entry under new mount points, and returns their number."""
    mounts = size_bytes // len(entry)
    with path.open("w") as capture:
        for number in range(mounts):
            capture.write(entry.replace(" on /mnt/", f" on /{number}/", 1))
    return mounts


def limit_address_space() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_BYTES, ADDRESS_SPACE_BYTES))


def measure(binary: str, capture: Path) -> tuple[int, float, int]:
    """The wait status, the seconds and the peak resident MB."""
    started = time.monotonic()
    command = [binary, "inspect", "--json", "--from", str(capture)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=limit_address_space)
    _, status, usage = os.wait4(child.pid, 0)
    return status, time.monotonic() - started, usage.ru_maxrss // 1000


def main(binary: str) -> int:
    text = json.loads(FIXTURE.read_text())["files"]["/proc/self/mountstats"]
    entries = [f"device {entry}" for entry in text.split("device ")[1:]]
    failed = False
    print("version   MB  mounts  seconds  peak MB")
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder) / "mountstats"
        for version in ("3", "4.1"):
            entry = next(entry for entry in entries if f",vers={version}," in entry)
            for megabytes in MEGABYTES:
                mounts = write_capture(capture, entry, megabytes * 1_000_000)
                status, seconds, peak = measure(binary, capture)
                missed = status != 0 or seconds > MOST_SECONDS
                failed |= missed
                print(f"{version:7} {megabytes:4} {mounts:7} {seconds:8.2f} {peak:8}", "MISSED" if missed else "")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
