"""The CUDA plug-in in the real server: the real one as far as it loads, and the emulated one."""

import ctypes
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tensord

BUILD = Path(__file__).resolve().parents[2] / "build"
REAL = BUILD / "bin/libtensord_cuda.so"
EMULATED = BUILD / "tests/bin/libtensord_cuda_emulated.so"


def built(plugin):
    return pytest.mark.skipif(not plugin.exists(), reason=f"{plugin.name} needs the CUDA toolkit")


def readelf(flag, binary=REAL):
    command = ["readelf", "--wide", flag, binary]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def has_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


@pytest.mark.slow
@built(REAL)
def test_the_real_plugin_exports_one_function_and_needs_no_driver_to_load():
    defined = re.findall(r"(?:GLOBAL|WEAK|UNIQUE) +\w+ +\d+ (\S+)", readelf("--dyn-syms"))
    assert defined == ["TensordFindDevices"]
    needed = re.findall(r"NEEDED.*\[(\w+)", readelf("--dynamic"))
    assert "libcublas" in needed and "libcuda" not in needed


@pytest.mark.parametrize(
    "binary",
    [
        BUILD / "bin/tensord",
        BUILD / "bin/tensorctl",
        pytest.param(EMULATED, marks=built(EMULATED)),
        pytest.param(REAL, marks=[built(REAL), pytest.mark.slow]),
    ],
    ids=lambda binary: binary.name,
)
def test_no_library_is_looked_for_in_the_current_folder(binary):
    for path in re.findall(r"R(?:UN)?PATH.*\[(.*)\]", readelf("--dynamic", binary)):
        # To the loader, an empty entry is the current folder too.
        assert all(entry.startswith(("/", "$ORIGIN")) for entry in path.split(":")), path


@pytest.mark.slow
@built(REAL)
def test_the_real_plugin_reports_a_missing_driver(start_server):
    if has_driver():
        pytest.skip("this machine has an NVIDIA driver")
    with tensord.connect(start_server("--plugin", REAL).address) as client:
        (unusable,) = client.info().unusable_devices
        assert unusable.reason == "no NVIDIA driver is installed"
        assert client.flip([1, 2]).tolist() == [2, 1]


@pytest.fixture
def connect(start_server, monkeypatch):
    """`connect(gpus)` gives a client of a server with these emulated GPUs."""

    def start(gpus):
        monkeypatch.setenv("TENSORD_EMULATED_GPUS", gpus)
        return tensord.connect(start_server("--plugin", EMULATED).address)

    return start


@built(EMULATED)
def test_many_callers_share_two_gpus(connect):
    def work(seed):
        random = np.random.default_rng(seed)
        for turn in range(6):
            # Some span several staging chunks.
            a = random.integers(-8, 8, (turn * 2500 + 1, 100)).astype(np.float32)
            b = random.integers(-8, 8, (100, 2))
            resident = client.put(a, device=f"cuda:{1 + seed % 2}")
            product = client.mm(resident, b, device=f"cuda:{1 + turn % 2}")
            np.testing.assert_array_equal(product.numpy(), a @ b)
            np.testing.assert_array_equal(resident.numpy(), a)

    with connect("sm=75;sm=80;sm=90") as client, ThreadPoolExecutor(6) as callers:
        (unusable,) = client.info().unusable_devices
        assert unusable.name == "cuda:0" and "sm_75" in unusable.reason
        list(callers.map(work, range(6)))


@built(EMULATED)
def test_a_passing_error_fails_a_call_and_a_sticky_one_the_gpu(connect, tmp_path):
    fail, crash = tmp_path / "fail", tmp_path / "crash"
    with connect(f"fail_when={fail},crash_when={crash}") as client:
        resident = client.put([1, 2], device="cuda:0")
        fail.touch()
        with pytest.raises(tensord.Error, match="cudaErrorLaunchOutOfResources"):
            client.flip(resident, device="cuda:0")
        fail.unlink()
        assert client.flip(resident, device="cuda:0").numpy().tolist() == [2, 1]

        crash.touch()
        with pytest.raises(tensord.Error, match="cudaErrorIllegalAddress"):
            client.flip(resident, device="cuda:0")
        crash.unlink()
        with pytest.raises(tensord.Error, match="cuda:0 has failed"):
            resident.numpy()
        assert client.flip([1, 2]).tolist() == [2, 1]
