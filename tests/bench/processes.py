"""Starts, pauses, inspects and stops the processes that are timed."""

import contextlib
import ctypes
import importlib.util
import ipaddress
import os
import pickle
import re
import signal
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
TENSORD = BUILD / "bin" / "tensord"
NATIVE = BUILD / "tests" / "bench"
# Where this package is found under its present name, which differs under pytest.
_IMPORT_ROOT = Path(__file__).resolve().parents[__name__.count(".")]

# Keeps libraries quiet, on the CPU, and away from proxies and cloud metadata services.
PEER_ENVIRONMENT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CUDA_VISIBLE_DEVICES": "",
    "GLOO_SOCKET_IFNAME": "lo",
    "GRPC_DNS_RESOLVER": "native",
    "NO_GCE_CHECK": "true",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "TP_SOCKET_IFNAME": "lo",
    "no_grpc_proxy": "127.0.0.1,localhost",
    "LD_PRELOAD": str(NATIVE / "libloopback_only.so"),
}


class BenchError(Exception):
    """The run cannot go on."""


def installed(packages: tuple[str, ...]) -> bool:
    return all(importlib.util.find_spec(package) for package in packages)


class Process(contextlib.AbstractContextManager):
    """A child with pipes to its input and output, killed when its `with` block ends."""

    def __init__(self, *command: object, environment: dict[str, str] | None = None):
        self.name = Path(str(command[0])).name
        # A killed process leaves its temporary files behind.
        self._folder = tempfile.TemporaryDirectory(prefix="tensord-bench-")
        self._log = Path(self._folder.name, "log")
        with self._log.open("wb") as log:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=_IMPORT_ROOT,
                env=os.environ | {"TMPDIR": self._folder.name} | (environment or {}),
            )
        self._proc = Path(f"/proc/{self._child.pid}")

    def __exit__(self, *exception) -> None:
        self._child.kill()
        self._child.communicate()
        self._folder.cleanup()

    def last_messages(self) -> str:
        return self._log.read_text(errors="replace")[-3000:]

    def failure(self) -> BenchError:
        return BenchError(f"{self.name} failed:\n{self.last_messages()}")

    def read_line(self) -> str:
        line = self._child.stdout.readline()
        if not line:
            raise self.failure()
        return line.decode().strip()

    def ask(self, line: str) -> str:
        self._child.stdin.write(f"{line}\n".encode())
        self._child.stdin.flush()
        return self.read_line()

    @contextlib.contextmanager
    def turn(self):
        """Lets the process run, then stops it, so that its spinning threads disturb nobody."""
        self._child.send_signal(signal.SIGCONT)
        try:
            yield self
        finally:
            self._child.send_signal(signal.SIGSTOP)

    def memory(self, field: str) -> int:
        """Bytes: "VmRSS" for now, "VmHWM" for the peak."""
        return 1024 * int(re.search(rf"{field}:\s+(\d+)", (self._proc / "status").read_text())[1])

    def cpu_seconds(self) -> float:
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self._child.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)

    def listening_hosts(self) -> list[ipaddress.IPv4Address | ipaddress.IPv6Address]:
        sockets = set()
        for descriptor in (self._proc / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                sockets.add(os.readlink(descriptor))
        hosts = []
        for table in (self._proc / "net").glob("tcp*"):
            for fields in map(str.split, table.read_text().splitlines()[1:]):
                if fields[3] == "0A" and f"socket:[{fields[9]}]" in sockets:
                    words = re.findall(".{8}", fields[1].partition(":")[0])
                    host = ipaddress.ip_address(
                        b"".join(struct.pack("=I", int(word, 16)) for word in words)
                    )
                    hosts.append(getattr(host, "ipv4_mapped", None) or host)
        return hosts

    def require_loopback(self) -> None:
        for host in self.listening_hosts():
            if not host.is_loopback:
                raise BenchError(f"{self.name} listens on {host}, which is not loopback")


class Server(Process):
    """A native server, which ends its first line with its address."""

    def __init__(self, *command: object):
        super().__init__(*command)
        self.address = self.read_line().split()[-1]


def start_tensord(*flags: object) -> Server:
    return Server(TENSORD, "--listen", "127.0.0.1:0", *flags)


class Worker(Process):
    """An object in a Python process of its own; `factory` is "module:name" within this package."""

    def __init__(self, factory: str, *arguments: object, environment=PEER_ENVIRONMENT):
        if "LD_PRELOAD" in environment and not Path(environment["LD_PRELOAD"]).exists():
            raise BenchError("the benchmarks are not built; run ./dev build benchmarks")
        command = [sys.executable, "-m", f"{__package__}.worker", factory]
        super().__init__(*command, environment=environment)
        self.name = factory
        self._send(arguments)

    def _send(self, message: object) -> None:
        pickle.dump(message, self._child.stdin, pickle.HIGHEST_PROTOCOL)
        self._child.stdin.flush()

    def call(self, method: str, *arguments: object):
        try:
            self._send((method, arguments))
            return pickle.load(self._child.stdout)
        except (BrokenPipeError, EOFError):
            raise self.failure() from None
