"""Scenarios: a set-up and its truth by construction, and the guest script that stages one."""

import re
import shlex
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field

from . import LAB, LabError, kernel


@dataclass(frozen=True)
class Scenario:
    """One table of scenarios/*.toml. ../README.md explains the keys."""

    name: str
    group: str
    """The name of its file."""
    mount: str
    limit: str
    relay: str = ""
    before: str = ""
    mounted: str = ""
    beside: str = ""
    sweep: str = "--block 4k"
    kernels: tuple[str, ...] = kernel.USUAL
    clock: str = "counted"
    server: str = "linux"
    quick: bool = False
    also_right: str | None = None
    cause: str | None = None
    says: str | None = None
    ceiling: int | None = None
    knee: float | list[float] | None = None
    collapse: float | None = None
    advice: dict[str, list[int]] = field(default_factory=dict)
    harmful: list[str] = field(default_factory=list)
    ladder_seconds: float | None = None
    fio_depth: int | None = None
    remount_gain: float | None = None

    @property
    def has_trials(self) -> bool:
        return "--trial" in self.sweep.split()

    @property
    def writes(self) -> bool:
        return "--write" in self.sweep.split()

    @property
    def service_ms(self) -> float | None:
        found = re.search(r"\bservice=([\d.]+)", self.relay)
        return float(found[1]) if found else None

    @property
    def block(self) -> str:
        found = re.search(r"--block (\S+)", self.sweep)
        return found[1] if found else "1m"

    def truth(self, figure: str) -> tuple[float, float] | None:
        """The least and the greatest value of the ceiling, knee or collapse. They differ where the truth wanders."""
        value = getattr(self, figure)
        if isinstance(value, list):
            return min(value), max(value)
        return None if value is None else (value, value)

    def script(self) -> str:
        return "\n".join(self._lines()) + "\n"

    def _lines(self) -> Iterator[str]:
        yield f"relay_start {self.relay}"
        yield self.before
        yield f"nfs_mount {self.mount}"
        yield self.mounted
        if self.beside:
            yield f"bash -c {shlex.quote(self.beside)} &>/dev/null &"
        yield "export_listing >/out/export-before"
        user = "" if self.has_trials else "as_user "
        path = "$MNT/scratch" if self.writes else "$MNT"
        yield f"costed sweep {user}nfstune sweep {path} {self.sweep} --json -o /out/run.json >/out/result.json"
        yield "export_listing >/out/export-after"
        if self.ladder_seconds:
            options = f"--bs={self.block} --runtime={self.ladder_seconds * 1000:.0f}ms"
            yield f"fio_ladder {options} >/out/ladder.json"
        fio = f"fio_json {self.fio_depth} --runtime=8"
        if self.writes:
            fio += f" --rw=randwrite --bs={self.block}"
        if self.fio_depth:
            yield f"{fio} >/out/fio.json"
        if self.fio_depth and self.remount_gain:
            yield "remount_as_advised /out/result.json"
            yield f"{fio} >/out/fio-remounted.json"


def load_all() -> Iterator[Scenario]:
    for path in sorted((LAB / "scenarios").glob("*.toml")):
        try:
            for name, keys in tomllib.loads(path.read_text()).items():
                yield Scenario(name, path.stem, **keys)
        except (tomllib.TOMLDecodeError, TypeError) as error:
            raise LabError(f"{path}: {error}") from error
