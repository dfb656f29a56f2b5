"""The notices for the third-party code in a package."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from . import conda

# Compiled into the programs, so that no library leads to them.
_HEADER_ONLY = ("cli11", "fast_float", "nlohmann_json")
# GCC's runtime comes with its exception alone, and libquadmath in it is under the LGPL.
_GNU_LICENSES = [Path("/usr/share/common-licenses", name) for name in ("GPL-3", "LGPL-2.1")]

_PREFACE = """\
Third-party software in tensord

The libraries are builds from conda-forge, whose recipes name their sources. The server also holds
gRPC's health and reflection schemas and Google's ErrorInfo, under Apache-2.0. The CUDA plug-in,
where there is one, holds NVIDIA's CUDA runtime, under the CUDA Toolkit's license agreement
(https://docs.nvidia.com/cuda/eula/), and parts of Thrust, CUB and libcu++, under the licenses at
https://github.com/NVIDIA/cccl.
"""


def _section(title: str, *paragraphs: str) -> str:
    return "\n\n".join([f"{'=' * 80}\n{title}", *(text.strip("\n") for text in paragraphs)]) + "\n"


def _describe(package: conda.Package) -> str:
    about = package.info / "about.json"
    if not about.exists():
        raise FileNotFoundError(
            f"conda's cache no longer holds {package.name}, whose license must go in the package; "
            "delete the env-* folder in $TENSORD_CACHE, and run this again"
        )
    installed = [file for file in package.files if file.parent.parent.name == "licenses"]
    files = sorted([*package.info.glob("licenses/**/*"), *installed])
    return _section(
        f"{package.name} {package.version}: {package.license}",
        json.loads(about.read_bytes()).get("home", ""),
        *(file.read_text("utf-8", errors="replace") for file in files if file.is_file()),
    )


def _sections(libraries: Iterable[Path], toolchain: Path) -> Iterator[str]:
    yield _PREFACE
    packages = {conda.packages(toolchain)[name] for name in _HEADER_ONLY}
    for library in libraries:
        if package := conda.owner(library):
            packages.add(package)
        else:
            yield _section(library.name, "Under the terms of the toolkit that it came with.")
    yield from map(_describe, sorted(packages, key=lambda package: package.name))
    for path in filter(Path.exists, _GNU_LICENSES):
        yield _section(f"{path.name}, for GCC's runtime", path.read_text("utf-8"))


def render(libraries: Iterable[Path], toolchain: Path) -> str:
    """`libraries` are the originals of those that the package carries."""
    return "\n".join(_sections(libraries, toolchain))
