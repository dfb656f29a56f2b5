"""The tensord process with no GPU, and with the CUDA back end on emulated ones."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import tensord

BUILD = Path(__file__).resolve().parents[2] / "build"
EMULATED = BUILD / "tests/bin/libtensord_cuda_emulated.so"


def test_without_a_gpu_one_line_says_so(start_server, capfd):
    server = start_server()
    (line,) = capfd.readouterr().err.splitlines()
    with tensord.connect(server.address) as client:
        (unusable,) = client.info().unusable_devices
        assert line == f"tensord: not using cuda: {unusable.reason}; serving on the CPU"
        with pytest.raises(tensord.Error) as caught:
            client.flip([1], device="cuda:0")
    assert unusable.reason in str(caught.value)


def test_a_broken_plugin_leaves_the_cpu(start_server, tmp_path):
    (plugin := tmp_path / "broken.so").write_text("not a library")
    with tensord.connect(start_server("--plugin", plugin).address) as client:
        assert "broken.so" in client.info().unusable_devices[0].reason
        assert client.flip([1, 2]).tolist() == [2, 1]


def test_require_device_fails_to_start():
    command = [BUILD / "bin/tensord", "--listen", "127.0.0.1:0", "--require-device"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (run.returncode, run.stdout) == (1, "")
    assert "no GPU can be used" in run.stderr and run.stderr.count("\n") == 1


@pytest.fixture(scope="module")
def gpu_server(start_session_server):
    if not EMULATED.exists():
        pytest.skip("the emulated plug-in is built only with the CUDA toolkit")
    return start_session_server("--plugin", EMULATED, "--require-device")


@pytest.fixture
def gpu(gpu_server):
    with tensord.connect(gpu_server.address) as client:
        yield client


def test_results_stay_on_the_gpu(gpu):
    random = np.random.default_rng(0)
    table = random.integers(-8, 8, (3000, 300)).astype(np.float32)
    resident = gpu.put(table)
    scores = gpu.mv(resident, table[0], allow_tf32=True)
    assert (resident.device, scores.device) == ("cuda:0", "cuda:0")
    np.testing.assert_array_equal(scores.numpy(), table @ table[0])
    np.testing.assert_array_equal(resident.numpy(5, 2900), table[5:2900])


def test_to_moves_dense_and_sparse_tensors(gpu):
    matrix = scipy.sparse.random_array((40, 50), density=0.2, format="csr", rng=0)
    for value in (matrix, matrix.toarray()):
        on_cpu = gpu.put(value, device="cpu")
        moved = on_cpu.to("cuda:0")
        assert (on_cpu.to("cpu") is on_cpu, moved.device) == (True, "cuda:0")
        back = moved.to("cpu").numpy()
        assert type(back) is type(value) and (back != value).sum() == 0


def test_put_copies_within_a_server_and_between_two(gpu, client):
    original = client.put([1, 2, 3])
    copies = [client.put(original), gpu.put(original, device="cuda:0")]
    client.broadcast_add(original, [1, 1, 1], out=original)
    assert [copy.numpy().tolist() for copy in copies] == [[1, 2, 3]] * 2
