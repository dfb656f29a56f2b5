"""buildah, where there is neither a Docker engine nor an image registry.

The base images are stand-ins. A container is a chroot, in a network namespace that holds only it
and its callers, so the image listens as it always does and is open to no one else.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from ..debian_root import can_make, debian_root
from .engine import PATIENCE_SECONDS, ROOT, Engine, Failure, attempt, output

_IMAGE = "localhost/tensord"
_DEBIAN = "localhost/debian"
_MICROMAMBA = "localhost/micromamba"
_LOCAL_CERTIFICATES = Path("/usr/local/share/ca-certificates")


class Buildah(Engine):
    address = "localhost:50051"

    def __init__(self, cleanup, scratch):
        if not (can_make() and all(map(shutil.which, ["buildah", "ip", "micromamba"]))):
            raise Failure(
                "without a Docker engine this needs root, micromamba, and Debian's buildah, "
                "debootstrap and iproute2"
            )
        self._cleanup = cleanup
        self._cache = Path(os.environ["TENSORD_CACHE"]).resolve()
        self._volume = scratch / "volume"
        self._log = scratch / "log"
        # buildah keeps cache mounts in TMPDIR. Its images last only for this run.
        mounts = self._cache / "buildah"
        mounts.mkdir(parents=True, exist_ok=True)
        self._buildah = ["env", f"TMPDIR={mounts}", "BUILDAH_ISOLATION=chroot", "buildah"]
        self._buildah += ["--storage-driver=vfs", f"--root={scratch}/images"]
        self._buildah += [f"--runroot={scratch}/run"]
        self._network = f"tensord-image-test-{os.getpid()}"
        output("ip", "netns", "add", self._network)
        cleanup.callback(attempt, "ip", "netns", "delete", self._network)
        output("ip", "-netns", self._network, "link", "set", "lo", "up")
        self.outside = ("ip", "netns", "exec", self._network)

    def _make_base(self, name, contents):
        container = output(*self._buildah, "from", "scratch")
        for target, source in contents.items():
            output(*self._buildah, "copy", container, source, target)
        path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        output(*self._buildah, "config", f"--env=PATH={path}", container)
        output(*self._buildah, "commit", "--rm", "--format=docker", container, name)

    def build(self, stage, arguments):
        debian = {"/": debian_root()}
        if any(_LOCAL_CERTIFICATES.glob("*")):  # A proxy may need them.
            debian[_LOCAL_CERTIFICATES] = _LOCAL_CERTIFICATES
        self._make_base(_DEBIAN, debian)
        self._make_base(_MICROMAMBA, {"/bin/micromamba": shutil.which("micromamba")})
        bases = [f"{role}_IMAGE={_DEBIAN}" for role in ("BUILD", "RUNTIME")]
        bases.append(f"MICROMAMBA_IMAGE={_MICROMAMBA}")
        flags = [f"--build-arg={argument}" for argument in [*bases, *arguments]]
        # The image compiles with the same paths as root does here, so they can share a ccache.
        ccache = self._cache / "ccache"
        ccache.mkdir(exist_ok=True)
        flags.append(f"--volume={ccache}:/root/.cache/tensord/ccache")
        flags += ["--pull-never", "--format=docker", f"--target={stage}", f"--tag={_IMAGE}"]
        subprocess.run([*self._buildah, "build", *flags, ROOT], check=True)

    def start(self, settings):
        self._container = output(*self._buildah, "from", "--pull-never", _IMAGE)
        self._root = Path(output(*self._buildah, "mount", self._container))
        described = json.loads(output(*self._buildah, "inspect", "--type=image", _IMAGE))
        self._config = described["Docker"]["config"]
        (data_folder,) = self._config["Volumes"]
        if not self._volume.exists():  # As Docker fills a new volume, owner and mode included.
            self.copy_out(data_folder, self._volume)
        self._flags = [f"--volume={self._volume}:{data_folder}"]
        self._flags += [f"--env={name}={value}" for name, value in settings.items()]
        command = [*self.inside(), *self._config["Entrypoint"], *(self._config.get("Cmd") or [])]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._cleanup.callback(self.stop)

    def inside(self):
        return [*self.outside, *self._buildah, "run", *self._flags, self._container, "--"]

    def is_running(self):
        return self._process.poll() is None

    def is_healthy(self):
        _, *command = self._config["Healthcheck"]["Test"]
        return attempt(*self.inside(), *command).returncode == 0

    def copy_out(self, folder, copy):
        output("cp", "--archive", f"{self._root}{folder}", copy)

    def image_bytes(self):
        return int(output("du", "--summarize", "--bytes", self._root).split()[0])

    def log(self):
        return self._log.read_text()

    def stop(self):
        # buildah would answer a signal by killing its child.
        for pid in output("ip", "netns", "pids", self._network).split():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if Path("/proc", pid, "comm").read_text() == "tensord\n":
                    os.kill(int(pid), signal.SIGTERM)
        try:
            return self._process.wait(PATIENCE_SECONDS)
        finally:
            self._process.kill()
