"""What the tests of the Python client share."""

import contextlib
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import tensord

ROOT = Path(__file__).resolve().parents[3]
PATIENCE_SECONDS = 120


def wait_until(condition):
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.01)


def handles(client):
    return {tensor.handle for tensor in client.list_tensors()}


def memory_used(client):
    return client.info().devices[0].memory_used_bytes


@contextlib.contextmanager
def python_process(address, source, silent=True):
    """Runs `source` with `np`, `tensord` and a client `c`. It must end cleanly."""
    prelude = "import os, sys, numpy as np, tensord\nc = tensord.connect()\n"
    environment = {
        **os.environ,
        "TENSORD_ADDRESS": address,
        "PYTHONPATH": str(Path(tensord.__file__).parents[1]),
    }
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-u", "-c", prelude + textwrap.dedent(source)]
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            yield process
            process.output, errors = process.communicate(timeout=PATIENCE_SECONDS)
        finally:
            process.kill()
    assert process.returncode == 0, errors
    assert not (silent and "Traceback" in errors), errors


def run_python(address, source):
    with python_process(address, source) as process:
        pass
    return process.output
