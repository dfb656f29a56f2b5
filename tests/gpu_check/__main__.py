"""The command line of the script: runs the stages, and writes the summary."""

import argparse
import collections
import dataclasses
import datetime
import json
import os
import re
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from . import kernel_tests, machine, server_tests
from .stage import Check, Stage, Status, Stop, worst

STAGES = {
    "cpu": (machine.run_cpu, "the server starts and answers on the CPU"),
    "machine": (machine.run_machine, "the driver, the toolkit, the plug-in and its first calls"),
    "kernels": (kernel_tests.run_kernels, "the tests of the ops and the primitives, on the GPU"),
    "server": (server_tests.run_server, "the Python tests, through a server on the GPU"),
    "bench": (server_tests.run_bench, "the speed targets, beside PyTorch and CuPy"),
    "sanitizer": (kernel_tests.run_sanitizer, "the op tests under compute-sanitizer"),
}
EXIT_STATUSES = {
    Status.PASSED: 0,
    Status.FAILED: 1,
    Status.TIMED_OUT: 1,
    Status.MISSED: 3,
    Status.SKIPPED: 77,
}
# Leaves time to stop its programs within 8 minutes.
STAGE_SECONDS = 450
SHOWN_CHECKS = 12
REHEARSAL = "REHEARSAL on the emulated plug-in: nothing below ran on a GPU."


def parse_arguments() -> argparse.Namespace:
    stages = "".join(f"  {name:11}{purpose}\n" for name, (_, purpose) in STAGES.items())
    parser = argparse.ArgumentParser(
        prog="run",
        description="Checks tensord's CUDA back end on this machine.",
        epilog=f"stages:\n{stages}\nexit status: 0 all passed; 1 a check failed or timed out; "
        "2 bad arguments;\n3 right results, but a speed target was missed; 77 a check was skipped",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help="what to run, in this order (default: all)")
    out = "for summary.json and a log of each stage (default: %(default)s)"
    add("--out", type=Path, default="gpu-check-results", metavar="FOLDER", help=out)
    add("--only", default="", metavar="REGEX", help="the checks or benchmarks to run, by name")
    limit = "for each stage (default and most: %(default)s)"
    add("--time-limit", type=float, default=STAGE_SECONDS, metavar="SECONDS", help=limit)
    jobs = "the processes that share the GPU; twice as many under the sanitizer (%(default)s)"
    add("--jobs", type=int, default=min(4, len(os.sched_getaffinity(0))), metavar="N", help=jobs)
    add("--rehearse", action="store_true", help="use the emulated plug-in, and peers on the CPU")
    arguments = parser.parse_intermixed_args()

    if unknown := [name for name in arguments.stages if name not in STAGES]:
        parser.error(f"unknown stage {unknown[0]}; use {', '.join(STAGES)}")
    if not 0 < arguments.time_limit <= STAGE_SECONDS:
        parser.error(f"--time-limit must be above 0 and at most {STAGE_SECONDS}")
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    try:
        re.compile(arguments.only)
        arguments.out.mkdir(parents=True, exist_ok=True)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    except OSError as error:
        parser.error(f"--out: {error}")
    return arguments


class Summary:
    """summary.json. It keeps the other stages of an earlier run of the same kind and build."""

    def __init__(self, path: Path, rehearsal: bool):
        revision = machine.REVISION.read_text().strip() if machine.REVISION.exists() else None
        self._path = path
        self._head = {"revision": revision, "rehearsal": rehearsal}
        self._stages = {}
        try:
            earlier = json.loads(path.read_text())
            if all(earlier[key] == value for key, value in self._head.items()):
                self._stages = earlier["stages"]
        except (OSError, ValueError, KeyError, TypeError):
            pass

    def write(self, name: str, entry: dict) -> None:
        self._stages[name] = entry
        draft = self._path.with_suffix(".tmp")
        draft.write_text(json.dumps({**self._head, "stages": self._stages}, indent=1) + "\n")
        draft.replace(self._path)


def run_stage(name: str, host: machine.Machine, arguments, summary: Summary) -> tuple[Stage, float]:
    start = time.monotonic()
    started = datetime.datetime.now().astimezone().isoformat(timespec="seconds")

    def save(status: str = "unfinished") -> None:
        entry = {"status": status, "started": started, "only": arguments.only}
        entry["seconds"] = round(time.monotonic() - start, 1)
        entry["checks"] = list(map(dataclasses.asdict, stage.checks))
        summary.write(name, entry | {"figures": stage.figures})

    stage = Stage(arguments.out / f"{name}.log", arguments.time_limit, arguments.only, save)
    save()
    if host.rehearsal:
        stage.log(REHEARSAL)
    try:
        STAGES[name][0](stage, host)
    except Stop as stop:
        stage.record(stop.check)
    except Exception as error:  # A fault in one stage must not cost the others their turn.
        stage.log(traceback.format_exc())
        stage.record(Check("the script", Status.FAILED, repr(error)))
    if not stage.checks:
        stage.record(Check("--only", Status.SKIPPED, "it matches no check"))
    save(stage.status.value)
    return stage, time.monotonic() - start


def describe(name: str, stage: Stage, seconds: float) -> str:
    counts = collections.Counter(check.status.value for check in stage.checks)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    return f"{name:10} {stage.status.value.upper():9} {seconds:4.0f} s  {tally}"


def show_checks(stage: Stage) -> None:
    """All of a short stage, and of a long one the worst."""
    checks = stage.checks
    if len(checks) > SHOWN_CHECKS:
        checks = [check for check in checks if check.status is not Status.PASSED]
        checks.sort(key=lambda check: list(Status).index(check.status), reverse=True)
    for check in checks[:SHOWN_CHECKS]:
        print(f"  {check}")
    if len(checks) > SHOWN_CHECKS:
        print(f"  and {len(checks) - SHOWN_CHECKS} more that did not pass")


def main() -> int:
    arguments = parse_arguments()
    # Unwinds, so that no program is left on the GPU.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _frame: sys.exit(128 + number))
    host = machine.Machine(arguments.rehearse, arguments.jobs)
    summary = Summary(arguments.out / "summary.json", arguments.rehearse)
    banner = [REHEARSAL] * arguments.rehearse
    print(*banner, f"Logs and summary.json go to {arguments.out}.", sep="\n")
    lines, statuses = [], []
    with tempfile.TemporaryDirectory(prefix="gpu-check-", ignore_cleanup_errors=True) as scratch:
        os.environ |= {"TMPDIR": scratch, "no_grpc_proxy": "127.0.0.1"}
        for name in dict.fromkeys(arguments.stages or STAGES):
            print(f"\n{name}: {STAGES[name][1]}")
            stage, seconds = run_stage(name, host, arguments, summary)
            show_checks(stage)
            lines.append(describe(name, stage, seconds))
            statuses.append(stage.status)
    print("", *banner, *lines, sep="\n")
    return EXIT_STATUSES[worst(statuses)]


if __name__ == "__main__":
    sys.exit(main())
