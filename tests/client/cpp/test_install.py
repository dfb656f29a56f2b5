"""Installs the build, then builds and runs the example as an outside project would."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


def run(*command):
    # The package must find its dependencies, and the programs their libraries, unaided.
    hints = ("CMAKE_PREFIX_PATH", "LD_LIBRARY_PATH")
    env = {name: value for name, value in os.environ.items() if name not in hints}
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_programs_and_schema_are_installed(prefix, server):
    assert "--listen" in run(prefix / "bin/tensord", "--help")
    assert "scatter_add" in run(prefix / "bin/tensorctl", "ops", "--address", server.address)
    assert (prefix / "share/tensord/proto/tensord/v1/op_service.proto").is_file()


def test_headers_need_neither_grpc_nor_protobuf(prefix):
    assert [path.name for path in (prefix / "include").iterdir()] == ["tensord"]
    text = "".join(path.read_text() for path in prefix.rglob("*.h"))
    includes = [line for line in text.splitlines() if line.startswith('#include "')]
    assert {line.split('"')[1].split("/")[0] for line in includes} == {"absl", "tensord"}


def test_an_outside_project_links_and_runs(prefix, server, tmp_path):
    source = shutil.copytree(ROOT / "client/examples/cpp", tmp_path / "source")
    build = tmp_path / "build"
    run("cmake", "-G", "Ninja", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    assert run(build / "scores", server.address) == "first: 2 3 5\nsecond: 4 6 10\n"
