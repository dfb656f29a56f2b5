"""Finds the parts of a CUDA 13 toolkit, wherever it is installed."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

LIBRARIES = ("libcublas.so.13", "libcublasLt.so.13", "libnvrtc.so.13")
SANITIZER = "compute-sanitizer"


def _roots() -> Iterator[Path]:
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if root := os.environ.get(variable):
            yield Path(root)
    if nvcc := shutil.which("nvcc"):
        yield Path(nvcc).resolve().parents[1]
    yield Path("/usr/local/cuda")
    yield from sorted(Path("/usr/local").glob("cuda-13*"), reverse=True)
    yield from (Path("/opt/cuda"), Path(sys.prefix))


def _library_folders() -> Iterator[Path]:
    for root in _roots():
        yield from (root / "lib64", root / "targets/x86_64-linux/lib", root / "lib")
    yield from map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
    if ldconfig := shutil.which("ldconfig") or shutil.which("/sbin/ldconfig"):
        cache = subprocess.run([ldconfig, "-p"], capture_output=True, text=True, timeout=10).stdout
        yield from map(Path, dict.fromkeys(re.findall(r"x86-64.* => (/.*)/", cache)))
    # NVIDIA's wheels, which come with PyTorch.
    for packages in filter(None, sys.path):
        yield from sorted(Path(packages).glob("nvidia/*/lib"))


def find_library(name: str) -> Path | None:
    paths = (folder.absolute() / name for folder in _library_folders())
    return next(filter(os.path.exists, paths), None)


def find_sanitizer() -> str | None:
    folders = [str(root / part) for root in _roots() for part in ("bin", SANITIZER)]
    return shutil.which(SANITIZER) or shutil.which(SANITIZER, path=":".join(folders))
