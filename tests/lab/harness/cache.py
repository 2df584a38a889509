"""Keeps downloads and built images outside the checkout, shared safely between processes."""

import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path


def directory() -> Path:
    if chosen := os.environ.get("NFSTUNE_LAB_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nfstune-lab"


def entry(name: str, recipe: object, build: Callable[[Path], None]) -> Path:
    """Returns the folder that `build` fills, building it only once for each `recipe`."""
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
    finished = directory() / f"{name}-{digest}"
    if finished.is_dir():
        return finished
    finished.parent.mkdir(parents=True, exist_ok=True)
    with (finished.parent / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.is_dir():
            print(f"lab: preparing {name} in {finished.parent}", file=sys.stderr)
            partial = finished.parent / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            build(partial)
            partial.rename(finished)
    return finished
