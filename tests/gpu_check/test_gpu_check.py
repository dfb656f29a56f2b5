"""The script's own logic, its rehearsal on the emulated plug-in, and its archive."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from . import machine, toolkit
from .kernel_tests import judge_overrun, judge_sanitized_tests, judge_tests
from .server_tests import judge_pytest
from .stage import Job, Stage, Status

SCRIPT = machine.ROOT / "tests/gpu_check/run"
GPU_STAGES = ["kernels", "server", "bench", "sanitizer"]


def run_script(script, out, *arguments, environment=None):
    done = subprocess.run([script, "--out", out, *arguments], env=environment, cwd=out.parent)
    summary = json.loads((out / "summary.json").read_text())
    if done.returncode == 1:
        for log in out.glob("*.log"):
            print(log.read_text()[-20_000:])
    return done.returncode, summary


def statuses(summary):
    return {name: stage["status"] for name, stage in summary["stages"].items()}


def test_a_stage_is_as_bad_as_its_worst_check(tmp_path):
    stage = Stage(tmp_path / "log", 600, only="good|bad|absent")
    commands = {"good": ["true"], "left out": ["false"], "bad": ["sh", "-c", "echo why; exit 4"]}
    stage.run([*(Job(*item) for item in commands.items()), Job("absent", [tmp_path / "absent"])])
    assert [check.status for check in stage.checks] == ["passed", "failed", "failed"]
    assert stage.checks[1].detail == "why (exit status 4)"
    assert stage.status is Status.FAILED


def test_a_stage_that_runs_out_of_time_stops_its_programs_and_does_not_pass(tmp_path):
    stage, lock = Stage(tmp_path / "log", 1), tmp_path / "lock"
    stuck = ["sh", "-c", 'flock "$0" sleep 5000 & wait', lock]
    stage.run([Job("stuck", stuck), Job("late", ["true"])])
    assert [check.status for check in stage.checks] == ["timed out"] * 2
    # A child that lived on would hold the lock.
    subprocess.run(["flock", "--timeout", "120", lock, "true"], check=True)


PASSED = "[  PASSED  ] 3 tests.\n"
CLEAN = "========= ERROR SUMMARY: 0 errors\n"
REFUSED = "========= Error: Device not supported. Please refer to the documentation\n"
OVERRUN = "========= Invalid __global__ write of size 4 bytes\n========= ERROR SUMMARY: 1 error\n"
RACE = "========= RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)\n"


@pytest.mark.parametrize(
    ("judge", "exit_status", "output", "status"),
    [
        (judge_tests, 0, PASSED, "passed"),
        (judge_tests, 0, "[  PASSED  ] 0 tests.\n", "skipped"),
        (judge_tests, 0, "", "failed"),
        (judge_tests, -11, PASSED, "failed"),
        (
            judge_tests,
            1,
            PASSED + "[  FAILED  ] EveryOp.Rounds/Mm, where GetParam() = Mm",
            "failed",
        ),
        (judge_sanitized_tests, 0, PASSED + CLEAN, "passed"),
        (judge_sanitized_tests, 0, PASSED, "failed"),
        (judge_sanitized_tests, 0, CLEAN, "failed"),
        (judge_sanitized_tests, 99, PASSED + OVERRUN, "failed"),
        (judge_sanitized_tests, 0, PASSED + RACE, "failed"),
        (judge_sanitized_tests, 99, REFUSED + PASSED, "skipped"),
        (judge_overrun, 99, OVERRUN, "passed"),
        (judge_overrun, 0, CLEAN, "failed"),
        (judge_overrun, 99, REFUSED, "skipped"),
        (judge_pytest, 0, "=== 5 passed, 1 skipped in 1.00s ===", "passed"),
        (judge_pytest, 0, "=== 1 skipped in 1.00s ===", "skipped"),
        (judge_pytest, 1, "ERROR a.py::b - c\n=== 5 passed, 1 error in 1.00s ===", "failed"),
        (judge_pytest, -9, "a.py::b PASSED", "failed"),
    ],
)
def test_only_proof_of_a_clean_run_passes(judge, exit_status, output, status):
    assert judge(exit_status, output)[0] == status


def test_libraries_are_found_in_a_toolkit_and_in_wheels(tmp_path, monkeypatch):
    paths = [
        tmp_path / "targets/x86_64-linux/lib/libone.so",
        tmp_path / "nvidia/cu13/lib/libtwo.so",
    ]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.touch()
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    names = ["libone.so", "libtwo.so", "libthree.so"]
    assert list(map(toolkit.find_library, names)) == [*paths, None]


def needs(path):
    return pytest.mark.skipif(not path.exists(), reason=f"{path.name} is not built")


@pytest.mark.slow
@needs(machine.EMULATED_PLUGIN)
def test_the_server_and_bench_stages_on_the_emulated_plugin(tmp_path):
    exit_status, summary = run_script(SCRIPT, tmp_path / "out", "--rehearse", "server", "bench")
    assert (exit_status, summary["rehearsal"]) == (0, True)
    assert statuses(summary) == {"server": "passed", "bench": "passed"}
    assert all(row["idioms"] for row in summary["stages"]["bench"]["figures"]["rows"])


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    pack = [sys.executable, "-m", "tests.gpu_check.pack", folder / "packed.tar.gz"]
    subprocess.run(pack, cwd=machine.ROOT, check=True)
    assert (folder / "packed.tar.gz").stat().st_size < 50 << 20
    subprocess.run(["tar", "xzf", "packed.tar.gz"], cwd=folder, check=True)
    yield (folder / "tensord-gpu-check").rename(folder / "moved here")
    shutil.rmtree(folder)


CLEAN_ENVIRONMENT = {"PATH": os.defpath, "PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.slow
@needs(machine.PLUGIN)
def test_without_a_gpu_the_archive_serves_and_skips_the_rest(unpacked, tmp_path):
    out = tmp_path / "out"
    exit_status, summary = run_script(unpacked / "run", out, environment=CLEAN_ENVIRONMENT)
    assert statuses(summary) == {"cpu": "passed"} | dict.fromkeys(
        ["machine", *GPU_STAGES], "skipped"
    )
    assert "libraries from the archive" in summary["stages"]["cpu"]["checks"][0]["detail"]
    assert exit_status == 77


@pytest.mark.slow
@needs(machine.PLUGIN)
def test_the_archive_holds_what_its_stages_need(unpacked, tmp_path):
    only = "first calls|loads|^(NVRTC )?Flip$|known answers|^histc|edge sizes Flip"
    arguments = ["--rehearse", "--only", only]
    _, summary = run_script(
        unpacked / "run", tmp_path / "out", *arguments, environment=CLEAN_ENVIRONMENT
    )
    checks = [check for stage in summary["stages"].values() for check in stage["checks"]]
    assert {check["status"] for check in checks} == {"passed", "skipped"}
    assert {check["name"] for check in checks if check["status"] == "passed"} >= {
        "the plug-in loads",
        "start-up check and first calls",
        "Flip",
        "NVRTC Flip",
        "known answers",
        "benchmarks",
        "memcheck edge sizes Flip",
    }
