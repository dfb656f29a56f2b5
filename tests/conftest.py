"""Fixtures that run the real server, build/bin/tensord."""

import contextlib
import os
import queue
import shlex
import subprocess
import threading
from pathlib import Path

import pytest

import tensord

BINARY = Path(__file__).resolve().parents[1] / "build/bin/tensord"
# gpu_check gives a command that starts the server on a GPU.
COMMAND = shlex.split(os.environ.get("TENSORD_TEST_SERVER", "")) or [BINARY]
PATIENCE_SECONDS = 120

# These tests are about a server on the CPU, whatever else the machine has.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
# Some tests leave a call stalled.
os.environ["TENSORD_GRACE"] = "2"
for _name in ("TENSORD_CREDENTIALS", "TENSORD_TOKEN"):
    os.environ.pop(_name, None)


class Server:
    """A running server. It listens on a free loopback port unless `flags` has --listen."""

    def __init__(self, *flags, log=None):
        if not BINARY.exists():
            pytest.fail(f"{BINARY} is missing; run ./dev build tensord", pytrace=False)
        flags = [str(flag) for flag in flags]
        listeners = sum(flag.startswith("--listen") for flag in flags)
        if not listeners:
            flags += ["--listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(
            [*COMMAND, *flags], stdout=subprocess.PIPE, stderr=log, text=True
        )
        self.pid = self.process.pid
        addresses = queue.SimpleQueue()
        threading.Thread(target=self._read_output, args=[addresses], daemon=True).start()
        try:
            self.address = addresses.get(timeout=PATIENCE_SECONDS)
            assert self.address, f"tensord {' '.join(flags)} ended without listening"
            others = [addresses.get(timeout=PATIENCE_SECONDS) for _ in range(listeners - 1)]
            self.addresses = [self.address, *others]
        except BaseException:
            self.process.kill()
            self.process.wait()
            raise

    def _read_output(self, addresses):
        with self.process.stdout as output:
            for line in output:
                if line.startswith("tensord listening on "):
                    addresses.put(line.removeprefix("tensord listening on ").strip())
        addresses.put(None)

    def stop(self):
        """Sends SIGTERM. A server that crashed, and that no test waited for, is a failure."""
        if self.process.returncode is not None:
            return
        self.process.terminate()
        try:
            status = self.process.wait(PATIENCE_SECONDS)
        finally:
            self.process.kill()
        assert status == 0, f"tensord ended with status {status}"


@contextlib.contextmanager
def _server_starter():
    with contextlib.ExitStack() as servers:

        def start(*flags, log=None):
            server = Server(*flags, log=log)
            servers.callback(server.stop)
            return server

        yield start


@pytest.fixture
def start_server():
    """`start_server(*flags)` starts a server that stops when the test ends."""
    with _server_starter() as start:
        yield start


@pytest.fixture
def data_dir(tmp_path, monkeypatch):
    """The data folder of the servers that the test starts. It does not exist yet."""
    folder = tmp_path / "the data"
    monkeypatch.setenv("TENSORD_DATA_DIR", str(folder))
    return folder


@pytest.fixture
def connection_file(data_dir, tmp_path):
    """`connection_file(*flags)` has `tensord credentials` write one, for the latest server."""

    def write(*flags):
        file = tmp_path / "tensord.json"
        subprocess.run([BINARY, "credentials", "-o", file, *flags], check=True)
        return file

    return write


@pytest.fixture
def token_file(data_dir, tmp_path):
    """`token_file(text)` writes the test's token file."""

    def write(text):
        file = tmp_path / "tokens"
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return file

    return write


@pytest.fixture(scope="session")
def start_session_server():
    """Like `start_server`, for fixtures that last the session."""
    with _server_starter() as start:
        yield start


@pytest.fixture(scope="session")
def server(start_session_server):
    """A server with default settings, shared by all tests."""
    return start_session_server()


@pytest.fixture
def client(server):
    """A client of the shared server. Its tensors are released when the test ends."""
    with tensord.connect(server.address) as client:
        yield client
