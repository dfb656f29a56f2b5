"""What the tests of the Python client share."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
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


@contextlib.contextmanager
def paused(server):
    os.kill(server.pid, signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, server.pid, os.WSTOPPED)
        yield
    finally:
        os.kill(server.pid, signal.SIGCONT)


def handles(client):
    return {tensor.handle for tensor in client.list_tensors()}


def memory_used(client):
    return client.info().devices[0].memory_used_bytes


@contextlib.contextmanager
def python_process(address, source):
    """Runs `source` with `np`, `tensord` and a client `c`. It must end cleanly.

    One that takes too long is aborted, which ends any read from it and shows its stacks.
    """
    prelude = "import os, sys, numpy as np, tensord\nc = tensord.connect()\n"
    environment = {
        **os.environ,
        "TENSORD_ADDRESS": address,
        "PYTHONPATH": str(Path(tensord.__file__).parents[1]),
    }
    command = [sys.executable, "-u", "-X", "faulthandler", "-c", prelude + textwrap.dedent(source)]
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    # A pipe that nobody reads would fill up and block the process.
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=environment, text=True, stderr=log, **pipes) as process,
    ):
        watchdog = threading.Timer(2 * PATIENCE_SECONDS, process.send_signal, [signal.SIGABRT])
        watchdog.start()
        try:
            yield process
            process.output, _ = process.communicate(timeout=3 * PATIENCE_SECONDS)
        finally:
            watchdog.cancel()
            process.kill()
            log.seek(0)
            errors = log.read()
            sys.stderr.write(errors)
    assert process.returncode == 0 and "Traceback" not in errors, errors


def run_python(address, source):
    with python_process(address, source) as process:
        pass
    return process.output
