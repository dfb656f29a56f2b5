"""The stages that go through the real server: its Python tests, and the benchmarks."""

import json
import math
import re
import shlex
import tempfile
from pathlib import Path

from .machine import DEVICE, ROOT, Machine, missing_packages, python, require_client
from .stage import Check, Job, Stage, Status, Verdict, describe_end, last_line

TESTS = ROOT / "tests"
PROPERTIES = "properties/test_op_properties.py"
STREAMING = "client/python/test_streaming.py"

# Each check: the modules that it needs beside the client's, then pytest's arguments.
SUITES = {
    "known answers": (["ml_dtypes"], ["properties/test_known_answers.py"]),
    "faults, cancels and callers": ([], ["gpu_check/calls_on_gpu.py"]),
    "updates and bad indices": (["ml_dtypes"], ["properties/test_updates.py"]),
    "fast paths": ([], ["properties/test_fast_paths.py"]),
    "streamed tensors": (["scipy"], [STREAMING, "-m", "not slow"]),
}
PROPERTY_MODULES = ["ml_dtypes", "scipy", "torch"]
SHARDS = 4
# Too large for an emulated GPU.
LARGE_SUITES = {"past 2 GiB": (["scipy"], [STREAMING, "-m", "slow"])}


def judge_pytest(exit_status: int, output: str) -> Verdict:
    counts = re.search(r"^=* ?(\d+ \w+.*) in [\d.]+s", output, re.MULTILINE)
    detail = re.sub(r", \d+ (deselected|warnings?)", "", counts[1]) if counts else last_line(output)
    if failure := re.search(r"^(?:FAILED|ERROR) (.*)", output, re.MULTILINE):
        return Status.FAILED, f"{detail}; first {failure[1][:200]}"
    if exit_status != 0:
        return Status.FAILED, f"{detail} ({describe_end(exit_status)})"
    if reasons := re.findall(r"^SKIPPED \S+ \S+ (.*)", output, re.MULTILINE):
        detail += f" ({'; '.join(dict.fromkeys(reasons))})"
    return Status.PASSED if "passed" in detail else Status.SKIPPED, detail


def _pytest(machine: Machine, name: str, path: str, *arguments: str) -> Job:
    options = (
        "-p gpu_check.on_device -p no:cacheprovider -o time_limit=120 -v --tb=short --color=no"
    )
    command = python("pytest", *options.split(), "--maxfail=10", TESTS / path, *arguments)
    environment = {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "TENSORD_TEST_SERVER": shlex.join(machine.server_command()),
    }
    return Job(name, command, environment, judge_pytest)


def run_server(stage: Stage, machine: Machine) -> None:
    machine.require_gpu(stage)
    require_client(stage, "pytest", "psutil")
    stage.require(machine.first_calls())
    properties = {
        f"properties {n} of {SHARDS}": (PROPERTY_MODULES, [PROPERTIES, f"--shard={n}/{SHARDS}"])
        for n in range(1, SHARDS + 1)
    }
    jobs = []
    suites = SUITES | properties | ({} if machine.rehearsal else LARGE_SUITES)
    for name, (modules, arguments) in suites.items():
        if not (missing := missing_packages(*modules)):
            jobs.append(_pytest(machine, name, *arguments))
        elif re.search(stage.only, name):
            stage.record(Check(name, Status.SKIPPED, missing))
    stage.run(jobs, machine.jobs)


def run_bench(stage: Stage, machine: Machine) -> None:
    machine.require_gpu(stage)
    require_client(stage)
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        flags = ["--json", results, "--device", DEVICE, f"--only={stage.only}"]
        flags += ["--rehearse"] * machine.rehearsal
        command = python("bench.gpu", *flags, "--", *machine.server_command())
        check, _ = stage.attempt(Job("benchmarks", command, seconds=math.inf))
        # A run that was cut short leaves the rows that it finished.
        stage.figures = json.loads(results.read_text()) if results.exists() else {}
    if stage.figures or check.status is not Status.PASSED:
        stage.record(check)
    for outcome in stage.figures.pop("outcomes", []):
        stage.record(Check(outcome["name"], Status(outcome["status"]), outcome["detail"]))
    print(stage.figures.pop("table", ""))
