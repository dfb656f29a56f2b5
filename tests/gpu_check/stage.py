"""Runs the programs of one stage within its time, and keeps their outcomes and their log."""

import collections
import contextlib
import enum
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

# So that one program that hangs leaves time for the others.
JOB_SECONDS = 240
# The log keeps this much of each end of a program's output.
LOGGED_CHARACTERS = 40_000
_POLL_SECONDS = 0.02
# A process that is stuck in the driver outlives even SIGKILL.
_KILL_SECONDS = 2


class Status(str, enum.Enum):
    """From best to worst."""

    PASSED = "passed"
    SKIPPED = "skipped"
    MISSED = "missed"  # A speed target, with right results.
    TIMED_OUT = "timed out"
    FAILED = "failed"


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=list(Status).index, default=Status.SKIPPED)


@dataclass
class Check:
    name: str
    status: Status
    detail: str = ""
    seconds: float = 0

    def __str__(self) -> str:
        return f"{self.status.value:9}  {self.name}" + (f": {self.detail}" if self.detail else "")


class Stop(Exception):
    """Ends a stage early, with the check that says why."""

    def __init__(self, name: str, status: Status, detail: str):
        self.check = Check(name, status, detail)


Verdict = tuple[Status, str]


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2][:400]


def describe_end(exit_status: int) -> str:
    if exit_status >= 0:
        return f"exit status {exit_status}"
    return f"killed by signal {-exit_status} ({signal.strsignal(-exit_status)})"


def by_exit_status(exit_status: int, output: str) -> Verdict:
    if exit_status == 0:
        return Status.PASSED, last_line(output)
    return Status.FAILED, f"{last_line(output)} ({describe_end(exit_status)})"


@dataclass
class Job:
    """A program that makes one check. `environment` adds to the script's own."""

    name: str
    command: list
    environment: dict[str, str] = field(default_factory=dict)
    judge: Callable[[int, str], Verdict] = by_exit_status
    seconds: float = JOB_SECONDS
    # Keeps it out of the log if it passes.
    quiet: bool = False

    def __str__(self) -> str:
        settings = [f"{name}={value}" for name, value in self.environment.items()]
        return shlex.join(["env", *settings, *map(str, self.command)])


class _Started:
    """A job's process, in a group of its own so that what it starts ends with it."""

    def __init__(self, job: Job, deadline: float):
        self.job = job
        self._start = time.monotonic()
        self._deadline = min(deadline, self._start + job.seconds)
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        # Through env, a program that cannot start is one more that fails.
        self._process = subprocess.Popen(
            shlex.split(str(job)),
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            preexec_fn=os.setpgrp,
        )

    def is_over(self) -> bool:
        return self._process.poll() is not None or time.monotonic() >= self._deadline

    def finish(self) -> tuple[Check, str]:
        exit_status, seconds = self._process.poll(), round(time.monotonic() - self._start, 1)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_KILL_SECONDS)
        with self._output:
            self._output.seek(0)
            output = self._output.read().decode(errors="replace")
        if exit_status is None:
            verdict = Status.TIMED_OUT, f"stopped after {seconds:g} s, at: {last_line(output)}"
        else:
            verdict = self.job.judge(exit_status, output)
        return Check(self.job.name, *verdict, seconds), output


def _shortened(output: str) -> str:
    if len(output) <= 2 * LOGGED_CHARACTERS:
        return output
    return f"{output[:LOGGED_CHARACTERS]}\n[...]\n{output[-LOGGED_CHARACTERS:]}"


class Stage:
    """`only` selects among the jobs of `run`, and `on_check` follows each new outcome."""

    def __init__(self, log: Path, seconds: float, only: str = "", on_check=lambda: None):
        self.checks: list[Check] = []
        # Measured values, for the summary.
        self.figures: dict = {}
        self.only = only
        self.seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._on_check = on_check
        self._log = log
        log.write_text("")

    @property
    def status(self) -> Status:
        return worst(check.status for check in self.checks)

    def log(self, text: str) -> None:
        with self._log.open("a", encoding="utf-8") as log:
            print(text, file=log)

    def record(self, check: Check) -> None:
        self.checks.append(check)
        self.log(f"== {check}")
        self._on_check()

    def run(self, jobs: Iterable[Job], at_once: int = 1) -> None:
        """Runs the jobs in their order. Those that the time does not reach count as timed out."""
        selected = [job for job in jobs if re.search(self.only, job.name)]
        for check, _ in self._outcomes(selected, at_once):
            self.record(check)

    def attempt(self, job: Job) -> tuple[Check, str]:
        """Runs a job whatever `only` says, and returns its outcome, unrecorded, and its output."""
        (outcome,) = self._outcomes([job], 1)
        return outcome

    def require(self, job: Job) -> str:
        """Returns the output of a job without which the stage cannot go on."""
        check, output = self.attempt(job)
        if check.status is not Status.PASSED:
            raise Stop(check.name, check.status, check.detail)
        return output

    def _outcomes(self, jobs: list[Job], at_once: int):
        waiting, running = collections.deque(jobs), []
        try:
            while waiting or running:
                if waiting and time.monotonic() >= self._deadline:
                    detail = f"not started within the stage's {self.seconds:g} s"
                    yield Check(waiting.popleft().name, Status.TIMED_OUT, detail), ""
                elif waiting and len(running) < at_once:
                    running.append(_Started(waiting.popleft(), self._deadline))
                elif over := next(filter(_Started.is_over, running), None):
                    running.remove(over)
                    yield self._finish(over)
                else:
                    time.sleep(_POLL_SECONDS)
        finally:
            for started in running:
                self._finish(started)

    def _finish(self, started: _Started) -> tuple[Check, str]:
        check, output = started.finish()
        if not (started.job.quiet and check.status is Status.PASSED):
            self.log(f"\n$ {started.job}\n{_shortened(output).rstrip()}")
        return check, output
