"""Boots the guest once, saves it with its server up, and resumes a fresh copy for each use."""

import json
import os
import random
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import LabError, cache, debian, initramfs, kernel

# Emulated `rep movsb` copies a byte at a time, so the CPU model is one on which Linux avoids it.
HARDWARE = "-accel tcg -cpu Nehalem,+rdrand -smp 2 -m 3072 -nodefaults -display none -no-reboot -serial stdio".split()
KERNEL_LINE = (
    "console=ttyS0 quiet panic=-1 mitigations=off init_on_alloc=0 tsc=reliable no_timer_check cryptomgr.notests"
)
BOOT_LIMIT_SECONDS = 300
DATA_FILE_BYTES = (32 << 20,) * 4


class Machine:
    """A running QEMU. `folder` holds its console's text, and the guest sees it at /lab."""

    def __init__(self, process: subprocess.Popen[bytes], folder: Path) -> None:
        self.process = process
        self.folder = folder

    def console(self) -> str:
        return (self.folder / "console").read_text(errors="replace")

    def press_enter(self) -> None:
        if self.process.stdin is not None and self.process.poll() is None:
            self.process.stdin.write(b"\n")

    def wait_until(self, condition: Callable[[], bool], what: str, limit_seconds: float = BOOT_LIMIT_SECONDS) -> None:
        deadline = time.monotonic() + limit_seconds
        while True:
            gone = self.process.poll() is not None
            if condition():
                return
            if gone or time.monotonic() > deadline:
                raise LabError(f"the guest did not {what}. Its console ends:\n{self.console()[-3000:]}")
            time.sleep(0.05)


@contextmanager
def resume(version: str, folder: Path) -> Iterator[Machine]:
    state = saved(version) / "state"
    with _start(folder, "-incoming", f"exec:cat {shlex.quote(str(state))}") as machine:
        yield machine


def saved(version: str) -> Path:
    """Returns the folder of the saved guest, which is made on first use."""
    tree = debian.tree(initramfs.PACKAGES)
    linux = kernel.fetch(version)

    def build(into: Path) -> None:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            initramfs.write(folder / "initramfs", tree, linux)
            for index, size in enumerate(DATA_FILE_BYTES):
                (folder / f"data{index}.bin").write_bytes(random.Random(index).randbytes(size))
            boot = ["-kernel", str(linux / "vmlinuz"), "-initrd", str(folder / "initramfs"), "-append", KERNEL_LINE]
            with _start(folder, *boot, "-qmp", f"unix:{folder / 'qmp'},server=on,wait=off") as machine:
                machine.wait_until(lambda: "the server is up" in machine.console(), "start its server")
                _save(machine, into / "state")
        # Each is half a gigabyte, so only the newest few are kept.
        for old in sorted(into.parent.glob(f"guest-{version}-*"), key=os.path.getmtime)[:-2]:
            shutil.rmtree(old, ignore_errors=True)

    # The guest measured its clock against this host's, so it is not carried over to another boot.
    host_boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    contents = (tree.root.name, linux.name, initramfs.PROGRAMS, initramfs.INIT.read_text(), DATA_FILE_BYTES)
    return cache.entry(f"guest-{version}", (contents, HARDWARE, KERNEL_LINE, host_boot), build)


@contextmanager
def _start(folder: Path, *arguments: str) -> Iterator[Machine]:
    tree = debian.tree(initramfs.PACKAGES)
    command = [*tree.loader(), str(tree.program("qemu-system-x86_64")), *HARDWARE, *arguments]
    for firmware in ("qemu", "seabios"):
        command += ["-L", str(tree.root / "usr/share" / firmware)]
    for tag, path, access in (("lab", str(folder), "off"), ("host", "/", "on")):
        share = f"local,path={path.replace(',', ',,')},mount_tag={tag},readonly={access}"
        command += ["-virtfs", f"{share},security_model=none,multidevs=remap"]
    environment = os.environ | {"QEMU_MODULE_DIR": str(tree.root / "usr" / debian.LIBRARIES / "qemu")}
    with (
        (folder / "console").open("wb") as console,
        subprocess.Popen(
            command, bufsize=0, stdin=subprocess.PIPE, stdout=console, stderr=console, env=environment
        ) as process,
    ):
        try:
            yield Machine(process, folder)
        finally:
            process.kill()


def _save(machine: Machine, state: Path) -> None:
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.connect(str(machine.folder / "qmp"))
        replies = monitor.makefile()

        def ask(command: str, arguments: dict[str, object]) -> dict[str, object]:
            monitor.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
            for reply in map(json.loads, replies):
                if "return" in reply:
                    return dict(reply["return"])
                if "error" in reply:
                    raise LabError(f"QEMU refused {command}: {reply['error']}")
            raise LabError(f"QEMU ended during {command}")

        ask("qmp_capabilities", {})
        ask("migrate-set-parameters", {"max-bandwidth": 1 << 40})
        ask("migrate", {"uri": f"exec:cat >{shlex.quote(str(state))}"})
        machine.wait_until(lambda: ask("query-migrate", {}).get("status") == "completed", "get saved")
