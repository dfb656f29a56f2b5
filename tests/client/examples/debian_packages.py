"""Unpacks Debian's packages into the tensord cache folder, and leaves the system as it is."""

import hashlib
import os
import platform
import subprocess
import tempfile
from pathlib import Path

import pytest

CACHE = Path(
    os.environ.get("TENSORD_CACHE")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tensord")
).resolve()

# apt keeps the system's sources, but has its own state, in which nothing is installed. The hooks
# that follow an update would write outside it.
APT_SETTINGS = """
#clear APT::Update;
Dir::State "{folder}";
Dir::State::status "{folder}/status";
Dir::Cache "{folder}";
Dir::Log "{folder}";
APT::Install-Recommends "false";
Acquire::Languages "none";
"""


def unpack(packages):
    """Returns a folder that holds the packages and all that they need, or skips the test."""
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        pytest.skip("needs the packages of Debian 12")
    root = CACHE / f"debian-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:10]}"
    if not root.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="apt-", dir=CACHE) as scratch:
            unpacked = Path(scratch, "root")
            for archive in _download(packages, Path(scratch)):
                subprocess.run(["dpkg-deb", "--extract", archive, unpacked], check=True)
            _keep_links_inside(unpacked)
            if not root.exists():  # Another run may have finished first.
                unpacked.rename(root)
    return root


def _download(packages, folder):
    for name in ("lists", "archives"):
        (folder / name / "partial").mkdir(parents=True)
    (folder / "status").touch()
    settings = folder / "apt.conf"
    settings.write_text(APT_SETTINGS.format(folder=folder))
    for command in (["update"], ["install", "--download-only", *packages]):
        done = subprocess.run(
            ["apt-get", "-c", settings, "-qq", *command], capture_output=True, text=True
        )
        if done.returncode != 0:
            pytest.skip(f"apt-get could not fetch Debian's packages: {done.stderr.strip()}")
    return sorted(folder.glob("archives/*.deb"))


def _keep_links_inside(root):
    """The JDK, for one, reaches its settings through absolute links."""
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        if (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
