"""Copies built programs with the libraries that they load, so that they run from any folder."""

import os
import re
import shutil
import subprocess
import tarfile
from collections.abc import Collection
from pathlib import Path

from . import conda

# The plug-in needs them, and they are too large to carry unasked.
CUDA_LIBRARIES = ("libcublas.so.13", "libcublasLt.so.13", "libnvrtc.so.13")

_SET_RPATH = Path(__file__).with_name("set_rpath.cmake")
# These must match the machine's own loader.
_GLIBC = re.compile(r"(ld-linux.*|lib(c|dl|m|mvec|pthread|resolv|rt|util))\.so\.\d+")


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def dependencies(binary: Path) -> dict[str, str]:
    """Where the loader finds each library, direct or not, by the name that it asks for."""
    found = re.findall(r"^\s*([^/\s]+) => (.+?)(?: \(0x\w+\))?$", _output("ldd", binary), re.M)
    return {name: path for name, path in found if not _GLIBC.fullmatch(name)}


def _strip(library: Path) -> None:
    strip = _output(os.environ.get("CXX", "g++"), "-print-prog-name=strip").strip()
    _output(strip, "--strip-unneeded", library)


def _forget_prefix(library: Path, prefix: Path) -> None:
    """OpenSSL and gRPC read settings and trusted roots from the folder that conda put them in.

    On another machine, that path may be anybody's.
    """
    old = os.fsencode(prefix)
    nowhere = b"/nonexistent".ljust(len(old), b"/")[: len(old)]
    library.write_bytes(library.read_bytes().replace(old, nowhere))


class Bundle:
    """A folder of libraries, and programs that find it by a relative path.

    The target machine supplies glibc and the libraries named in `provided`.
    """

    def __init__(self, libraries: Path, provided: Collection[str] = ()) -> None:
        self._libraries = libraries
        self._provided = provided
        self.originals: list[Path] = []

    def add(self, binary: Path, copy: Path) -> None:
        """Copies a program or a plug-in, with its symbols, and the libraries that it needs."""
        for name, path in dependencies(binary).items():
            if name in self._provided:
                continue
            if not os.path.isabs(path):
                raise FileNotFoundError(f"{binary} needs {name}, which is {path}")
            self.add_library(Path(path))
        self._copy(binary, copy)
        self._point_to_libraries(copy)

    def add_library(self, original: Path, *, verbatim: bool = False) -> None:
        """Copies one library, and none that it needs."""
        library = self._libraries / original.name
        if library.exists():
            return
        self._copy(original, library)
        self.originals.append(original)
        if verbatim:
            return
        _strip(library)
        if prefix := conda.prefix_of(original):
            _forget_prefix(library, prefix)

    @staticmethod
    def _copy(source: Path, copy: Path) -> None:
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
        copy.chmod(0o755)

    def _point_to_libraries(self, binary: Path) -> None:
        """The toolchain's libraries need no such change: they look beside themselves."""
        rpath = f"$ORIGIN/{os.path.relpath(self._libraries, binary.parent)}"
        _output("cmake", f"-DFILE={binary}", f"-DRPATH={rpath}", "-P", _SET_RPATH)


def _unowned(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def write_tarball(folder: Path, archive: Path) -> None:
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w:gz", compresslevel=6) as packed:
        packed.add(folder, folder.name, filter=_unowned)
