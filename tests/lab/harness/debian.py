"""Unpacks Debian packages into the cache. Nothing is installed on the host, so no root is needed."""

import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import LabError, cache
from .process import output

LIBRARIES = "lib/x86_64-linux-gnu"
LOADER = "ld-linux-x86-64.so.2"


class Archive:
    """The host's apt sources, with fresh lists of its own and no package counted as installed."""

    def __init__(self, scratch: Path) -> None:
        self.debs = scratch / "archives"
        (self.debs / "partial").mkdir(parents=True)
        (scratch / "lists/partial").mkdir(parents=True)
        (scratch / "status").touch()
        self.options = [
            f"-oDir::State::Lists={scratch / 'lists'}",
            f"-oDir::State::Status={scratch / 'status'}",
            f"-oDir::State::Extended_States={scratch / 'extended_states'}",
            f"-oDir::Cache={scratch}",
            "-oDebug::NoLocking=1",
            "-oAcquire::Retries=3",
        ]
        output("apt-get", *self.options, "update")

    def download_with_dependencies(self, packages: Sequence[str]) -> None:
        output("apt-get", *self.options, "install", "--download-only", "--no-install-recommends", "-y", *packages)

    def download_target_of(self, metapackage: str) -> None:
        target = re.search(r"Depends: (\S+)", output("apt-cache", *self.options, "depends", metapackage))
        if target is None:
            raise LabError(f"apt does not offer {metapackage}; the lab needs Debian 12's sources, security included")
        output("apt-get", *self.options, "download", target[1], cwd=self.debs)

    def unpack(self, into: Path) -> None:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda deb: output("dpkg-deb", "-x", deb, into), sorted(self.debs.glob("*.deb"))))


@dataclass(frozen=True)
class Tree:
    """Unpacked packages, whose programs run on the tree's own libraries."""

    root: Path

    def program(self, name: str) -> Path:
        for folder in ("usr/bin", "usr/sbin", "bin", "sbin"):
            path = self.root / folder / name
            if path.is_file() and not path.is_symlink():
                return path
        raise LabError(f"no package in {self.root} has the program {name}")

    def loader(self) -> list[str]:
        """The words to put before a program of this tree to run it."""
        folders = (LIBRARIES, f"usr/{LIBRARIES}", f"usr/{LIBRARIES}/ceph")
        search = ":".join(str(self.root / folder) for folder in folders)
        return [str(self.root / LIBRARIES / LOADER), "--inhibit-cache", "--library-path", search]

    def libraries(self, program: Path) -> dict[str, Path]:
        listing = output(*self.loader(), "--list", program)
        return {Path(name).name: Path(path) for name, path in re.findall(r"(\S+) => (/.+) \(0x", listing)}


def tree(packages: Sequence[str]) -> Tree:
    def build(into: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            archive = Archive(Path(scratch))
            archive.download_with_dependencies(packages)
            archive.unpack(into)

    return Tree(cache.entry("packages", sorted(packages), build))
