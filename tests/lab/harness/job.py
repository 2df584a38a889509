"""Runs one shell script in a fresh guest."""

import codecs
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from . import LAB, cache, machine
from .process import output

TIMED_OUT = 124


@dataclass(frozen=True)
class Job:
    script: str
    kernel: str
    programs: Mapping[str, Path] = field(default_factory=dict)
    """Host files to put on the guest's PATH, by name."""
    out: Path | None = None
    """Where the guest's /out is copied to."""
    limit_seconds: int = 600


def relay() -> Path:
    source = LAB / "relay"

    def build(into: Path) -> None:
        output("rustc", "--edition=2024", "-O", "-Cstrip=symbols", "-o", into / "relay", source / "main.rs")

    return cache.entry("relay", [path.read_bytes() for path in sorted(source.glob("*.rs"))], build) / "relay"


def run(job: Job, show: Callable[[str], object]) -> int:
    """Passes the script's output to `show` as it comes, and returns its exit status."""
    with tempfile.TemporaryDirectory(prefix="nfstune-lab-") as name:
        folder = Path(name)
        _lay_out(job, folder)
        with machine.resume(job.kernel, folder) as guest:
            _start(guest)
            _follow(guest, job.limit_seconds, show)
        if job.out is not None:
            shutil.copytree(folder / "out", job.out, dirs_exist_ok=True, symlinks=True)
            job.out.chmod(0o755)
        status = int((folder / "status").read_text())
    if status == TIMED_OUT:
        show(f"lab: the script, which had {job.limit_seconds} s, or a command in it timed out\n")
    return status


def _lay_out(job: Job, folder: Path) -> None:
    (folder / "bin").mkdir()
    for name, path in {"relay": relay(), **job.programs}.items():
        shutil.copy(path, folder / "bin" / name)
    shutil.copy(LAB / "inside/lib.sh", folder)
    (folder / "job.sh").write_text(job.script)
    (folder / "seconds").write_text(str(job.limit_seconds))


def _start(guest: machine.Machine) -> None:
    # What is typed while the saved state loads is lost, so type until the guest answers.
    def started() -> bool:
        guest.press_enter()
        return (guest.folder / "output").exists()

    guest.wait_until(started, "resume", limit_seconds=60)


def _follow(guest: machine.Machine, limit_seconds: int, show: Callable[[str], object]) -> None:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    with (guest.folder / "output").open("rb") as stream:

        def finished() -> bool:
            done = (guest.folder / "status").exists()
            if text := decoder.decode(stream.read()):
                show(text)
            return done

        guest.wait_until(finished, "finish its script", limit_seconds + 60)
