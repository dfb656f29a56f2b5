"""Docker, with the Dockerfile's own base images and the restrictions of compose.yaml."""

import secrets
import subprocess

from .engine import ROOT, Engine, attempt, output

_RESTRICTIONS = [
    "--read-only",
    "--tmpfs=/tmp",
    "--cap-drop=ALL",
    "--security-opt=no-new-privileges",
]


class Docker(Engine):
    def __init__(self, cleanup):
        self._cleanup = cleanup
        self._name = f"tensord-image-test-{secrets.token_hex(4)}"
        cleanup.callback(attempt, "docker", "image", "rm", self._name)
        cleanup.callback(attempt, "docker", "volume", "rm", self._name)

    def build(self, stage, arguments):
        flags = [f"--build-arg={argument}" for argument in arguments]
        command = ["docker", "build", f"--target={stage}", f"--tag={self._name}", *flags, ROOT]
        subprocess.run(command, check=True)

    def start(self, settings):
        flags = [f"--volume={self._name}:/var/lib/tensord", "--publish=127.0.0.1::50051"]
        flags += [f"--env={name}={value}" for name, value in settings.items()]
        self._container = output("docker", "create", *flags, *_RESTRICTIONS, self._name)
        self._cleanup.callback(attempt, "docker", "rm", "--force", self._container)
        output("docker", "start", self._container)

    @property
    def address(self):
        return output("docker", "port", self._container, "50051/tcp")

    def inside(self):
        return ["docker", "exec", self._container]

    def _state(self, field):
        return output("docker", "inspect", "--format={{.State." + field + "}}", self._container)

    def is_running(self):
        return self._state("Running") == "true"

    def is_healthy(self):
        return self._state("Health.Status") == "healthy"

    def copy_out(self, folder, copy):
        output("docker", "cp", f"{self._container}:{folder}", copy)

    def image_bytes(self):
        return int(output("docker", "image", "inspect", "--format={{.Size}}", self._name))

    def log(self):
        done = attempt("docker", "logs", self._container)
        return done.stdout + done.stderr

    def stop(self):
        output("docker", "stop", self._container)
        return int(self._state("ExitCode"))
