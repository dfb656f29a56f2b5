"""Makes the tarball and the wheel of `./dev package` from the build."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import notices
from .relocatable import CUDA_LIBRARIES, Bundle, dependencies, write_tarball

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
TOOLCHAIN = Path(sys.prefix)
PLUGIN = "libtensord_cuda.so"


def _add_cuda_libraries(bundle: Bundle) -> None:
    found = dependencies(BUILD / "bin" / PLUGIN)
    libraries = [Path(found[name]) for name in CUDA_LIBRARIES]
    # NVRTC opens this one by name, when it first compiles.
    nvrtc = Path(found["libnvrtc.so.13"]).resolve()
    builtins = list(nvrtc.parent.glob("libnvrtc-builtins.so.13.*"))
    if not builtins:
        raise FileNotFoundError(f"there is no libnvrtc-builtins beside {nvrtc}")
    for library in [*libraries, min(builtins)]:
        # NVIDIA's license allows no change to them.
        bundle.add_library(library, verbatim=True)


def _free_client_of_toolchain(top: Path, bundle: Bundle) -> None:
    """Adds Abseil, which the headers include, and a CMake package that looks nowhere else."""
    shutil.copytree(TOOLCHAIN / "include/absl", top / "include/tensord/third_party/absl")
    abseil = list(TOOLCHAIN.glob("lib/libabsl_*.so.*"))
    for library in abseil:
        bundle.add_library(library)
    linked = {*dependencies(BUILD / "bin/tensorctl"), *(library.name for library in abseil)}
    package = top / "lib/cmake/tensord"
    for targets in package.glob("tensordTargets*.cmake"):
        targets.unlink()
    template = (ROOT / "deploy/tensordConfig.cmake.in").read_text()
    config = template.replace("@libraries@", "\n  ".join(sorted(linked)))
    (package / "tensordConfig.cmake").write_text(config)


def lay_out(top: Path, with_cuda_libraries: bool) -> None:
    if top.exists() and any(top.iterdir()):
        raise FileExistsError(f"{top} is not empty; name a new folder")
    subprocess.run(
        ["cmake", "--install", BUILD, "--prefix", top], check=True, stdout=subprocess.DEVNULL
    )
    libraries = top / "lib/tensord"
    bundle = Bundle(libraries, provided=CUDA_LIBRARIES)
    for installed in [*top.glob("bin/*"), *libraries.glob(PLUGIN)]:
        bundle.add(BUILD / "bin" / installed.name, installed)
    if with_cuda_libraries:
        if not (libraries / PLUGIN).exists():
            raise FileNotFoundError("there is no CUDA plug-in; put a CUDA 13 nvcc on PATH")
        _add_cuda_libraries(bundle)
    _free_client_of_toolchain(top, bundle)
    shared = top / "share/tensord"
    shutil.copyfile(ROOT / "deploy/tensord.service", shared / "tensord.service")
    text = notices.render(bundle.originals, TOOLCHAIN)
    (shared / "THIRD_PARTY_NOTICES.txt").write_text(text, "utf-8")


def pack(folder: Path, with_cuda_libraries: bool) -> None:
    _, version = subprocess.check_output([BUILD / "bin/tensord", "--version"], text=True).split()
    name = f"tensord-{version}-linux-{platform.machine()}"
    tarball = folder / f"{name}.tar.gz"
    with tempfile.TemporaryDirectory() as scratch:
        lay_out(Path(scratch, name), with_cuda_libraries)
        write_tarball(Path(scratch, name), tarball)
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir"]
    subprocess.run([*pip, str(folder), str(ROOT / "client/python")], check=True)
    for file in (tarball, folder / f"tensord-{version}-py3-none-any.whl"):
        print(f"{file} ({file.stat().st_size / 1e6:.1f} MB)")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package")
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "dist")
    parser.add_argument("--unpacked", action="store_true")
    parser.add_argument("--with-cuda-libraries", action="store_true")
    flags = parser.parse_args()
    os.umask(0o022)  # The server runs as another user.
    try:
        (lay_out if flags.unpacked else pack)(flags.folder.resolve(), flags.with_cuda_libraries)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
