"""Runs host programs, and turns failures into messages."""

import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from . import LabError


def output(*command: str | Path, cwd: Path | None = None) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    except OSError as error:
        raise LabError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise LabError(f"{' '.join(map(str, command))} failed:\n{done.stderr.strip()}")
    return done.stdout


def exit_with(main: Callable[[], int]) -> NoReturn:
    """Runs a command's `main`. A signal unwinds the stack, so that no guest outlives the command."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        sys.exit(main())
    except (LabError, OSError) as error:
        print(f"lab: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
