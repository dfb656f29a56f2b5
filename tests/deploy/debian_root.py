"""A bare Debian, made by debootstrap. It takes root."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

# What Debian's slim images leave out too.
_SPARE = [
    "usr/share/doc/*",
    "usr/share/info/*",
    "usr/share/locale/*",
    "usr/share/man/*/*",
    "var/cache/apt/*",
    "var/lib/apt/lists/*",
]


def can_make():
    return os.geteuid() == 0 and shutil.which("debootstrap") is not None


def debian_root():
    """Returns a folder in the cache, which the caller must not change."""
    root = Path(os.environ["TENSORD_CACHE"], "bare-debian-12").resolve()
    if root.exists():
        return root
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        made = Path(scratch, "root")
        # Its mounts end with the namespace, even after a failure.
        command = ["unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", made]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        spare = [path for pattern in _SPARE for path in made.glob(pattern)]
        subprocess.run(["rm", "-rf", *spare], check=True)
        made.rename(root)
    return root
