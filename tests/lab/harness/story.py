"""Stories: shell scripts that make their own assertions in the guest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from . import LAB, kernel


@dataclass(frozen=True)
class Story:
    name: str
    text: str

    @property
    def quick(self) -> bool:
        return "# quick" in self.text.splitlines()

    @property
    def kernels(self) -> tuple[str, ...]:
        found = re.search(r"^# kernels:(.+)", self.text, re.MULTILINE)
        return tuple(found[1].split()) if found else kernel.VERSIONS

    def script(self) -> str:
        return self.text


def load_all() -> Iterator[Story]:
    return (Story(path.stem, path.read_text()) for path in sorted((LAB / "stories").glob("*.sh")))
