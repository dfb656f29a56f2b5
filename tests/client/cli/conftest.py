"""Runs the real build/bin/tensorctl."""

import json
import os
import subprocess
from pathlib import Path

import pytest

BINARY = Path(__file__).resolve().parents[3] / "build/bin/tensorctl"


class Tensorctl:
    """Calling it returns the output of a command that must succeed."""

    def __init__(self, address, folder):
        self.settings = {"cwd": folder, "env": {**os.environ, "TENSORD_ADDRESS": address}}

    def start(self, *words, **settings):
        return subprocess.Popen([BINARY, *map(str, words)], **self.settings, **settings)

    def run(self, *words, **settings):
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **settings}
        return subprocess.run([BINARY, *map(str, words)], timeout=600, **self.settings, **settings)

    def __call__(self, *words, **settings):
        done = self.run(*words, **settings)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    def json(self, *words, **settings):
        return json.loads(self(*words, "--json", **settings), parse_constant=pytest.fail)

    def call(self, *words, **settings):
        """The one output of an op."""
        (output,) = self.json("call", *words, **settings)["outputs"]
        return output

    def echo(self, operand, **settings):
        """A dense operand, as it comes back from the server."""
        return self.call("flip", "--axes", "[]", "--x", operand, **settings)

    def error(self, *words, **settings):
        """The one line of a command that must fail."""
        done = self.run(*words, **settings)
        assert done.returncode in (1, 2), done
        assert not done.stdout
        (line,) = done.stderr.decode(errors="replace").splitlines()
        assert line.startswith("tensorctl: ")
        return line

    def handles(self):
        return {tensor["handle"] for tensor in self.json("ls")["tensors"]}


@pytest.fixture
def make_ctl(tmp_path, monkeypatch):
    """Makes a tensorctl for an address. It and the test work in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda address: Tensorctl(address, tmp_path)


@pytest.fixture(scope="session")
def cli_server(start_session_server):
    return start_session_server()


@pytest.fixture
def ctl(make_ctl, cli_server):
    ctl = make_ctl(cli_server.address)
    yield ctl
    if handles := ctl.handles():
        ctl("rm", *handles)


@pytest.fixture
def offline(make_ctl, tmp_path):
    """A tensorctl with no server."""
    return make_ctl(f"unix:{tmp_path}/none")
