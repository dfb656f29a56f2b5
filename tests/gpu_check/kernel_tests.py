"""The stages that run the GoogleTest suites on the GPU: by themselves, and under compute-sanitizer.

A bad access ends the CUDA context of its process, so each op gets a process where time allows.
"""

import re
from pathlib import Path

from . import toolkit
from .machine import OPS_TEST, PRIMITIVES_TEST, Machine, python
from .stage import Check, Job, Stage, Status, Stop, Verdict, describe_end, last_line

ALWAYS_COMPILE = {"TENSORD_CUDA_COMPILE": "always"}
LARGE = "EveryOp.MatchesItsReferenceAtALargeSize"
EDGE_SIZES = "EveryOp.MatchesItsReferenceInEveryDTypeAtEdgeSizes"
ELEMENTWISE_OPS = r"Broadcast.*|Flip|Meshgrid|Ger|Addr|Cross|Diag"
# The slowest pass leaves out the ops that launch the same kernels as another.
TWINS = r"Broadcast(Sub|Mul|Div|Rsub|Rdiv)|Addm[mv]|Addr|Baddbmm|SparseMinimum"
OPS_PER_PROCESS = 5

# Without the tracking, a whole stream-ordered pool counts as one allocation.
MEMCHECK = "--tool memcheck --padding 256 --track-stream-ordered-races all"
# Should the tool misjudge the order of frees, this still shows what is out of bounds.
BOUNDS = "--tool memcheck --padding 256 --track-stream-ordered-races use-before-alloc"
# cuBLAS under these two would take all the time.
RACECHECK = "--tool racecheck --kernel-name kns=tensord"
SYNCCHECK = "--tool synccheck --kernel-name kns=tensord"
INITCHECK = "--tool initcheck"
# The back end checks each call's result itself, and cuBLAS probes with calls that fail.
SANITIZER_OPTIONS = (
    "--error-exitcode 99 --report-api-errors no --print-limit 5 --launch-timeout 120"
)


def list_tests(stage: Stage, program: Path) -> dict[str, list[str]]:
    """The names of the tests, by suite."""
    suites: dict[str, list[str]] = {}
    job = Job(f"listing {program.name}", [program, "--gtest_list_tests"], quiet=True)
    listing = stage.require(job)
    for suite, tests in re.findall(r"^(\S+)\.(?: .*)?\n((?:  .*\n)+)", listing, re.MULTILINE):
        suites[suite] = [line.split()[0] for line in tests.splitlines()]
    return suites


def _ops_of(suites: dict[str, list[str]]) -> list[str]:
    return list(dict.fromkeys(test.partition("/")[2] for test in suites["EveryOp"]))


def judge_tests(exit_status: int, output: str) -> Verdict:
    """An exit status of 0 is not enough: a filter may match nothing, or a tool run nothing."""
    passed = re.search(r"^\[  PASSED  \] (\d+) test", output, re.MULTILINE)
    failed = dict.fromkeys(re.findall(r"^\[  FAILED  \] (\S+\.[^\s,]+)", output, re.MULTILINE))
    if failed:
        return Status.FAILED, f"{len(failed)} failed, first {next(iter(failed))}"
    if exit_status != 0 or not passed:
        return Status.FAILED, f"{describe_end(exit_status)}, at: {last_line(output)}"
    skipped = re.search(r"^\[  SKIPPED \] (\d+) test", output, re.MULTILINE)
    if passed[1] == "0":
        return Status.SKIPPED, "no test ran"
    return Status.PASSED, f"{passed[1]} passed" + (f", {skipped[1]} skipped" if skipped else "")


def _refusal(output: str) -> Verdict | None:
    found = re.search(r"^=====.*?(Device not supported|Failed to initialize .*)", output, re.M)
    return found and (Status.SKIPPED, f"it refuses this device: {found[1]}")


def judge_sanitized_tests(exit_status: int, output: str) -> Verdict:
    if refusal := _refusal(output):
        return refusal
    summary = re.search(r"^=+ (?:ERROR|RACECHECK) SUMMARY: ((\d+) .*)", output, re.MULTILINE)
    status, detail = judge_tests(exit_status, output)
    if summary and summary[2] != "0":
        first = re.search(r"^=+ (?!COMPUTE-SANITIZER)(\S.*)", output, re.MULTILINE)
        return Status.FAILED, f"{summary[1]}; first: {first[1][:200]}"
    if status is Status.PASSED and not summary:
        return Status.FAILED, "the tool printed no summary"
    return status, detail


def judge_overrun(exit_status: int, output: str) -> Verdict:
    if re.search(r"Invalid __global__ write", output):
        return Status.PASSED, "reported"
    unseen = f"not reported, so overruns may go unseen ({describe_end(exit_status)})"
    return _refusal(output) or (Status.FAILED, unseen)


def _tests(machine: Machine, name: str, program: Path, patterns: list[str], **environment) -> Job:
    command = [program, f"--gtest_filter={':'.join(patterns)}", "--gtest_color=no"]
    environment |= machine.environment() | {"TENSORD_TEST_PLUGIN": str(machine.plugin)}
    return Job(name, command, environment, judge_tests)


def run_kernels(stage: Stage, machine: Machine) -> None:
    machine.require_gpu(stage)
    suites, primitives = list_tests(stage, OPS_TEST), list_tests(stage, PRIMITIVES_TEST)
    ops = _ops_of(suites)
    jobs = [_tests(machine, op, OPS_TEST, [f"Every*/{op}"]) for op in ops]
    for program, names in [(OPS_TEST, suites), (PRIMITIVES_TEST, primitives)]:
        # The death tests are about the CPU.
        others = [name for name in names if not re.fullmatch(r"Every.*|.*DeathTest", name)]
        jobs += [_tests(machine, name, program, [f"{name}.*"]) for name in others]

    def compiled(name: str, program: Path, *patterns: str) -> Job:
        return _tests(machine, f"NVRTC {name}", program, list(patterns), **ALWAYS_COMPILE)

    # Compiling takes longest, so it starts after the first op has shown that anything works.
    jobs[1:1] = [
        compiled(test, PRIMITIVES_TEST, f"DeviceMap.{test}") for test in primitives["DeviceMap"]
    ]
    jobs += [
        compiled("every op", OPS_TEST, f"{LARGE}/*"),
        compiled("Map and Copy", PRIMITIVES_TEST, "Map.*", "Copy.*"),
    ]
    jobs += [
        compiled(op, OPS_TEST, f"{EDGE_SIZES}/{op}", f"EveryOp.HandlesNan*/{op}")
        for op in ops
        if re.fullmatch(ELEMENTWISE_OPS, op) and not re.fullmatch(TWINS, op)
    ]
    stage.run(jobs, machine.jobs)


def _under(tool: str, machine: Machine, command: list) -> list:
    return [machine.sanitizer, *tool.split(), *SANITIZER_OPTIONS.split(), *command]


def _plant_overrun(stage: Stage, machine: Machine) -> None:
    """Shows that the tool takes this device, and can see what the stage looks for."""
    command = _under(BOUNDS, machine, python("gpu_check.driver", "overrun"))
    check, _ = stage.attempt(Job("planted overrun", command, judge=judge_overrun, seconds=90))
    if check.status is Status.SKIPPED:
        raise Stop(toolkit.SANITIZER, check.status, check.detail)
    stage.record(check)


def _sanitizer_jobs(machine: Machine, ops: list[str]) -> list[Job]:
    """The most telling first."""

    def job(name: str, tool: str, program: Path, patterns: list[str], **environment) -> Job:
        tests = _tests(machine, name, program, patterns, **environment)
        if machine.rehearsal:
            return tests
        command = _under(tool, machine, tests.command)
        return Job(name, command, tests.environment, judge_sanitized_tests)

    def large(name: str, tool: str, **environment) -> list[Job]:
        groups = [ops[at : at + OPS_PER_PROCESS] for at in range(0, len(ops), OPS_PER_PROCESS)]
        patterns = {" ".join(group): [f"{LARGE}/{op}" for op in group] for group in groups}
        return [job(f"{name} {k}", tool, OPS_TEST, v, **environment) for k, v in patterns.items()]

    return [
        *large("memcheck", MEMCHECK),
        job("memcheck bad indices", BOUNDS, OPS_TEST, ["Rules.Of*", "*Overwriting.Changes*"]),
        job("memcheck NVRTC", BOUNDS, PRIMITIVES_TEST, ["*OnEveryLayout"], **ALWAYS_COMPILE),
        job("memcheck special paths", BOUNDS, PRIMITIVES_TEST, ["DevicePaths.*"]),
        *large("racecheck", RACECHECK),
        # Poison would count as a write.
        *large("initcheck", INITCHECK, TENSORD_TEST_NO_POISON="1"),
        job("synccheck", SYNCCHECK, OPS_TEST, [f"{LARGE}/*"]),
        *(
            job(f"memcheck edge sizes {op}", BOUNDS, OPS_TEST, [f"{EDGE_SIZES}/{op}"])
            for op in ops
            if not re.fullmatch(TWINS, op)
        ),
    ]


def run_sanitizer(stage: Stage, machine: Machine) -> None:
    machine.require_gpu(stage)
    found = machine.check_sanitizer()
    if machine.rehearsal:
        detail = "it needs a GPU, so a rehearsal runs the same tests without it"
        stage.record(Check(found.name, Status.SKIPPED, detail))
    elif found.status is Status.PASSED:
        _plant_overrun(stage, machine)
    else:
        raise Stop(found.name, found.status, found.detail)
    # The tools spend most of their time on the host.
    stage.run(_sanitizer_jobs(machine, _ops_of(list_tests(stage, OPS_TEST))), 2 * machine.jobs)
