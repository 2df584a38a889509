"""What a guest is made of: a kernel, a clock and a server. ../README.md says when to use which."""

import re
from dataclasses import dataclass

from . import LabError, kernel

SERVERS = ("linux", "ganesha")
# A second in which a counted guest is never idle takes about this many of the host's.
COUNTED_COST = 20


@dataclass(frozen=True)
class Setup:
    kernel: str
    clock: str = "real"
    server: str = "linux"

    def __post_init__(self) -> None:
        if self.kernel not in kernel.VERSIONS:
            raise LabError(f"there is no kernel {self.kernel}; choose from {', '.join(kernel.VERSIONS)}")
        if not re.fullmatch(r"real|counted|slowed-[1-9]\d?", self.clock):
            raise LabError(f"there is no clock {self.clock}; choose real, counted, or slowed-N with N under 100")
        if self.server not in SERVERS:
            raise LabError(f"there is no server {self.server}; choose from {', '.join(SERVERS)}")
        if self.is_counted and self.has_outside:
            raise LabError("a counted clock would not wait for Ganesha, which is outside the guest; use slowed-12")

    @property
    def is_counted(self) -> bool:
        return self.clock == "counted"

    @property
    def has_outside(self) -> bool:
        return self.server == "ganesha"

    @property
    def slowed(self) -> int:
        return int(self.clock.partition("-")[2] or 1)

    def host_seconds(self, guest_seconds: float) -> float:
        """The most that this much of the guest's time should take."""
        return guest_seconds * (COUNTED_COST if self.is_counted else self.slowed)
