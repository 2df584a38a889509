"""A real Linux NFS client and server in a QEMU guest, with limits known by construction."""

import os
from pathlib import Path

LAB = Path(__file__).resolve().parent.parent
REPOSITORY = LAB.parent.parent
TARGET = REPOSITORY / os.environ.get("CARGO_TARGET_DIR", "target")
DEBUG_BINARY = TARGET / "debug/nfstune"


class LabError(Exception):
    """A fault that the user can act on; it is shown without a traceback."""
