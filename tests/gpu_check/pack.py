"""Packs the archive of `./dev gpu-check` from the build. Run it from the root of the checkout."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from deploy.relocatable import CUDA_LIBRARIES, Bundle, write_tarball

from . import machine
from .machine import ROOT

NAME = "tensord-gpu-check"
MOST_BYTES = 50 << 20
BINARIES = [
    machine.SERVER,
    machine.TENSORCTL,
    machine.PLUGIN,
    machine.EMULATED_PLUGIN,
    machine.OPS_TEST,
    machine.PRIMITIVES_TEST,
]
SOURCES = [
    "client/python/src/tensord/*.py",
    "client/python/src/tensord/*.binpb",
    "docs/accuracy.md",
    "docs/gpu.md",
    "pyproject.toml",
    "tests/**/*.py",
    "tests/gpu_check/run",
]


def _revision() -> str:
    command = ["git", "describe", "--always", "--dirty"]
    done = shutil.which("git") and subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    return (done and done.stdout) or "unknown\n"


def lay_out(top: Path) -> None:
    def twin(path: Path) -> Path:
        return top / path.relative_to(ROOT)

    bundle = Bundle(twin(machine.CARRIED_LIBRARIES), provided=CUDA_LIBRARIES)
    for binary in BINARIES:
        bundle.add(binary, twin(binary))
    for source in (path for pattern in SOURCES for path in ROOT.glob(pattern)):
        twin(source).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, twin(source))
    (top / "run").symlink_to("tests/gpu_check/run")
    twin(machine.REVISION).write_text(_revision())


def main(archive: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        lay_out(Path(folder, NAME))
        write_tarball(Path(folder, NAME), archive)
    mebibytes = archive.stat().st_size / 2**20
    if archive.stat().st_size >= MOST_BYTES:
        archive.unlink()
        sys.exit(f"The archive took {mebibytes:.1f} MiB, and must stay under {MOST_BYTES >> 20}.")
    print(f"Packed {archive} ({mebibytes:.1f} MiB). On the machine with the GPU:")
    print(f"  tar xzf {archive.name} && {NAME}/run --out results")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
