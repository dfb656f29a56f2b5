"""A pytest plugin that lets no test hang the run.

The setup, the call and the teardown of a test each have the limit, so a teardown that a failure
has left stuck ends too. At the limit the test fails with every thread's stack, and the processes
that it started are killed. If Python cannot act on that, the whole run ends a little later.
"""

import contextlib
import faulthandler
import os
import signal
import time

import psutil
import pytest

SLOW_FACTOR = 3
_STDERR = pytest.StashKey[int]()


def pytest_addoption(parser):
    parser.addini("time_limit", "seconds for each phase of a test", default="600")


def pytest_configure(config):
    config.stash[_STDERR] = os.dup(2)  # Tests run with it captured.
    # Whatever started pytest may have blocked or ignored signals, which children would inherit.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_unconfigure(config):
    # Python waits for threads as it exits.
    _end_run_after(config, float(config.getini("time_limit")))


def pytest_enter_pdb():
    _disarm()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    seconds = float(item.config.getini("time_limit"))
    if item.get_closest_marker("slow"):
        seconds *= SLOW_FACTOR
    started = time.time()

    def expire(*_):
        faulthandler.dump_traceback(2)
        _kill_children_since(started)
        pytest.fail(f"still running after {seconds:g} s; the stacks are in its stderr")

    signal.signal(signal.SIGALRM, expire)
    # It repeats, since cleanup on the way out may wait for the same stuck thread.
    signal.setitimer(signal.ITIMER_REAL, seconds, seconds / 10)
    _end_run_after(item.config, seconds * 1.5)
    try:
        return (yield)
    finally:
        _disarm()


pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call


def _end_run_after(config, seconds):
    faulthandler.dump_traceback_later(seconds, exit=True, file=config.stash[_STDERR])


def _disarm():
    signal.setitimer(signal.ITIMER_REAL, 0)
    faulthandler.cancel_dump_traceback_later()


def _kill_children_since(moment):
    """Spares older ones, such as the servers that tests share."""
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            # Linux may give a start time that is up to a second early.
            if child.create_time() >= moment - 1:
                child.kill()
