"""What this machine has, and the two stages that report it."""

import importlib.metadata
import importlib.util
import json
import os
import platform
import re
import shutil
import sys
from pathlib import Path

from . import toolkit
from .stage import Check, Job, Stage, Status, Stop, Verdict, by_exit_status

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
SERVER = BUILD / "bin/tensord"
TENSORCTL = BUILD / "bin/tensorctl"
PLUGIN = BUILD / "bin/libtensord_cuda.so"
EMULATED_PLUGIN = BUILD / "tests/bin/libtensord_cuda_emulated.so"
OPS_TEST = BUILD / "tests/bin/ops_test"
PRIMITIVES_TEST = BUILD / "tests/bin/primitives_test"
# Only an archive has these.
CARRIED_LIBRARIES = BUILD / "carried"
REVISION = ROOT / "REVISION"

DEVICE = "cuda:0"
_PACKAGES = r"grpcio|protobuf|numpy|scipy|ml.dtypes|psutil|pytest|torch|cupy.*"


def python(module: str, *arguments) -> list:
    return [sys.executable, "-u", "-m", module, *arguments]


class Machine:
    """The real GPUs or, in a rehearsal, two emulated ones."""

    def __init__(self, rehearsal: bool, jobs: int):
        self.rehearsal = rehearsal
        self.jobs = jobs
        self.plugin = EMULATED_PLUGIN if rehearsal else PLUGIN
        self.libraries = {name: toolkit.find_library(name) for name in toolkit.LIBRARIES}
        self.sanitizer = toolkit.find_sanitizer()
        self._driver: Check | None = None

    def environment(self) -> dict[str, str]:
        """For native programs alone: a peer that met our cuBLAS might mix it with its own."""
        folders = [str(path.parent) for path in self.libraries.values() if path]
        folders += filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
        environment = {"LD_LIBRARY_PATH": ":".join(dict.fromkeys(folders))}
        if self.rehearsal:
            environment["TENSORD_EMULATED_GPUS"] = "memory_mib=4096;memory_mib=1024"
        return environment

    def server_command(self) -> list[str]:
        """Starts a server on the GPUs, even from tests that hide them."""
        settings = self.environment()
        if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            settings["CUDA_VISIBLE_DEVICES"] = visible
        command = ["env", "-u", "CUDA_VISIBLE_DEVICES", *map("=".join, settings.items())]
        flags = ["--plugin", str(self.plugin)] if self.rehearsal else []
        return [*command, str(SERVER), "--require-device", *flags]

    def first_calls(self) -> Job:
        command = python("gpu_check.first_calls", DEVICE, *self.server_command())
        return Job("start-up check and first calls", command)

    def check_driver(self, stage: Stage) -> Check:
        if self.rehearsal:
            return Check("GPU", Status.PASSED, "emulated, for a rehearsal")
        if self._driver is None:
            job = Job("GPU", python("gpu_check.driver"), judge=_judge_driver, seconds=90)
            self._driver, _ = stage.attempt(job)
        return self._driver

    def check_libraries(self) -> list[Check]:
        remedy = "not found; set CUDA_HOME to the folder of a CUDA 13 toolkit"
        return [_found(name, path, remedy) for name, path in self.libraries.items()]

    def check_sanitizer(self) -> Check:
        return _found(toolkit.SANITIZER, self.sanitizer, "not found; put it on PATH")

    def require_gpu(self, stage: Stage) -> None:
        for check in [
            self.check_driver(stage),
            *([] if self.rehearsal else self.check_libraries()),
        ]:
            if check.status is not Status.PASSED:
                raise Stop(check.name, check.status, check.detail)


def _found(name: str, path: object, remedy: str) -> Check:
    return Check(name, Status.PASSED, str(path)) if path else Check(name, Status.SKIPPED, remedy)


def _judge_driver(exit_status: int, output: str) -> Verdict:
    if exit_status != 0:
        return by_exit_status(exit_status, output)
    driver = json.loads(re.search(r"^\{.*", output, re.MULTILINE)[0])
    if "error" in driver:
        return Status.SKIPPED if driver["absent"] else Status.FAILED, driver["error"]
    if not driver["gpus"]:
        return Status.SKIPPED, "the NVIDIA driver found no GPU"
    return Status.PASSED, f"{', '.join(driver['gpus'])}; the driver supports CUDA {driver['cuda']}"


def _judge_loading(exit_status: int, output: str) -> Verdict:
    if failure := re.search(r"cannot load the plug-in: .*", output):
        return Status.FAILED, failure[0]
    return (Status.PASSED, "") if exit_status == 0 else by_exit_status(exit_status, output)


def missing_packages(*modules: str) -> str:
    """Empty if this Python has them all."""
    missing = [name for name in modules if not importlib.util.find_spec(name)]
    return f"{sys.executable} lacks {', '.join(missing)}" if missing else ""


def require_client(stage: Stage, *other_modules: str) -> None:
    name = "Python packages"
    if missing := missing_packages("grpc", "google", "numpy", *other_modules):
        raise Stop(name, Status.SKIPPED, missing.replace("google", "protobuf"))
    check, _ = stage.attempt(Job(name, [sys.executable, "-c", "import tensord"]))
    if check.status is not Status.PASSED:
        raise Stop(name, Status.SKIPPED, f"the client cannot be imported: {check.detail}")


def _describe_python() -> str:
    versions = {
        f"{name} {package.version}"
        for package in importlib.metadata.distributions()
        if re.fullmatch(_PACKAGES, name := package.metadata["Name"] or "", re.IGNORECASE)
    }
    return ", ".join([f"{sys.executable} {platform.python_version()}", *sorted(versions)])


def run_cpu(stage: Stage, _: Machine) -> None:
    command = python("gpu_check.first_calls", "cpu", SERVER)
    stage.run([Job("first calls", command, {"CUDA_VISIBLE_DEVICES": ""})])


def run_machine(stage: Stage, machine: Machine) -> None:
    system = f"{platform.platform()}, {len(os.sched_getaffinity(0))} CPUs"
    stage.record(Check("system", Status.PASSED, system))
    stage.record(Check("Python", Status.PASSED, _describe_python()))
    if shutil.which("nvidia-smi"):
        stage.attempt(Job("nvidia-smi", ["nvidia-smi"], seconds=30))  # For the log.
    driver, libraries = machine.check_driver(stage), machine.check_libraries()
    for check in [driver, *libraries, machine.check_sanitizer()]:
        stage.record(check)

    loading = "the plug-in loads"
    can_load = machine.rehearsal or all(machine.libraries.values())
    if can_load:
        command = python("gpu_check.first_calls", "cpu", SERVER, "--plugin", machine.plugin)
        stage.run([Job(loading, command, machine.environment(), _judge_loading)])
    else:
        stage.record(Check(loading, Status.SKIPPED, "it needs the libraries above"))
    if can_load and driver.status is Status.PASSED:
        stage.run([machine.first_calls()])
    else:
        stage.record(Check(machine.first_calls().name, Status.SKIPPED, "no GPU can be used"))
