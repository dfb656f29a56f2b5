"""Large files, progress and Ctrl-C."""

import contextlib
import os
import pty
import signal
import subprocess
import time

import numpy as np
import pytest


def make_zeros(name, size):
    """A file with a hole, which takes no time to write."""
    return np.lib.format.open_memmap(name, "w+", np.uint8, (size,))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_progress_shows_on_a_terminal_alone(ctl):
    x = make_zeros("x.npy", 70 << 20)
    x[:3] = [1, 2, 3]
    call = ["call", "flip", "--x", "x.npy", "-o", "y.npy"]
    ctl(*call)
    np.testing.assert_array_equal(np.load("y.npy"), x[::-1])

    screen, terminal = pty.openpty()
    process = ctl.start(*call, stderr=terminal)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    assert process.wait(120) == 0
    assert b"uploading" in shown
    assert b"downloading" in shown
    assert b"of 70 MiB" in shown
    assert shown.endswith(b"\r\x1b[K")
    assert not ctl.handles()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_cancels_the_call_and_frees_its_operands(ctl, number):
    # An integer product of this size takes many seconds.
    np.lib.format.open_memmap("x.npy", "w+", np.int64, (5000, 5000))
    product = ["call", "mm", "--a", "x.npy", "--b", "x.npy", "-o", "y.npy"]
    process = ctl.start(*product, stderr=subprocess.PIPE)
    wait_until(lambda: len(ctl.handles()) == 2)
    process.send_signal(number)
    assert process.communicate(timeout=120)[1] == b"tensorctl: interrupted\n"
    assert process.returncode == -number
    wait_until(lambda: ctl.json("info")["devices"][0]["memory_used_bytes"] == 0)
    assert os.listdir() == ["x.npy"]


def test_an_interrupt_ends_a_wait_for_input(offline):
    os.mkfifo("pipe")
    process = offline.start("put", "pipe", stderr=subprocess.DEVNULL)
    with open("pipe", "w"):
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == -signal.SIGINT


@pytest.mark.slow
def test_files_past_2_gib(ctl):
    size = 2**31 + 2**20 + 1
    marks = [0, 2**31 - 1, 2**31, size - 1]
    make_zeros("x.npy", size)[marks] = [1, 2, 3, 4]
    ctl("get", ctl("put", "x.npy").strip(), "-o", "y.npy")
    y = np.load("y.npy", mmap_mode="r")
    os.remove("y.npy")
    assert y.shape == (size,)
    assert y[marks].tolist() == [1, 2, 3, 4]
    assert np.count_nonzero(y) == 4
