"""What the checks need of a container engine."""

import abc
import shlex
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PATIENCE_SECONDS = 120


class Failure(Exception):
    pass


def attempt(*command, **options):
    words = [str(word) for word in command]
    return subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600, **options
    )


def output(*command, **options):
    done = attempt(*command, **options)
    if done.returncode != 0:
        raise Failure(f"{shlex.join(done.args)} exited with {done.returncode}: {done.stderr}")
    return done.stdout.strip()


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(0.25)


class Engine(abc.ABC):
    """Builds one stage of the Dockerfile, and runs one container of it at a time.

    All its containers share a volume. It leaves its own removal to an ExitStack.
    """

    # Where the container's port is reached, by a command that follows `outside`.
    address: str
    outside: tuple[str, ...] = ()

    @abc.abstractmethod
    def build(self, stage, arguments): ...

    @abc.abstractmethod
    def start(self, settings):
        """Starts a new container with these environment variables."""

    @abc.abstractmethod
    def inside(self):
        """The words before a command that runs in the container."""

    @abc.abstractmethod
    def is_running(self): ...

    @abc.abstractmethod
    def is_healthy(self):
        """By the image's own health check."""

    @abc.abstractmethod
    def copy_out(self, folder, copy): ...

    @abc.abstractmethod
    def image_bytes(self): ...

    @abc.abstractmethod
    def log(self): ...

    @abc.abstractmethod
    def stop(self):
        """Sends SIGTERM, and returns the exit status."""
