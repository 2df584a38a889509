"""Debian's kernels, cut down to the modules that the guest loads."""

import lzma
import re
import shutil
import tempfile
from pathlib import Path

from . import LabError, cache
from .debian import Archive

METAPACKAGES = {"6.1": "linux-image-amd64", "6.12": "linux-image-6.12-amd64"}
VERSIONS = tuple(METAPACKAGES)
MODULES = (
    "virtio_pci 9p 9pnet_virtio nfsd nfsv3 nfsv4 dummy veth bonding sch_netem sch_tbf tcp_diag "
    "crc32_generic rpcrdma rdma_rxe overlay loop"
).split()


def fetch(version: str) -> Path:
    """Returns a folder with `vmlinuz` and `modules/RELEASE/*.ko`."""

    def build(into: Path) -> None:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            archive = Archive(scratch)
            archive.download_target_of(METAPACKAGES[version])
            archive.unpack(scratch / "kernel")
            image = next((scratch / "kernel/boot").glob("vmlinuz-*"))
            release = image.name.removeprefix("vmlinuz-")
            if not release.startswith(f"{version}."):
                raise LabError(f"apt offers kernel {release} for {version}; the lab needs Debian 12's sources")
            shutil.copy(image, into / "vmlinuz")
            _copy_modules(scratch / "kernel", into / "modules" / release)

    return cache.entry(f"kernel-{version}", MODULES, build)


def _copy_modules(package: Path, into: Path) -> None:
    into.mkdir(parents=True)
    for listing in package.rglob("modules.*"):
        shutil.copy(listing, into)
    available = {path.name.split(".")[0].replace("-", "_"): path for path in package.rglob("*.ko*")}
    wanted = list(MODULES)
    while wanted:
        name = wanted.pop().replace("-", "_")
        # A name that is not available is built into this kernel, or is copied already.
        if path := available.pop(name, None):
            module = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
            (into / f"{name}.ko").write_bytes(module)
            for names in re.findall(rb"\0depends=([\w,-]+)\0", module):
                wanted += names.decode().split(",")
