"""What the other suites do not ask of a server with a GPU. The `server` stage runs these."""

import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensord

from .machine import DEVICE

PATIENCE_SECONDS = 100


def memory_used(client):
    return next(d.memory_used_bytes for d in client.info().devices if d.name == DEVICE)


def wait_until(condition):
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.001)


def integers(seed, *shape):
    return np.random.default_rng(seed).integers(-8, 8, shape).astype(np.float32)


def test_the_calls_of_this_stage_run_on_the_gpu(client):
    assert client.flip([1, 2], keep=True).device == DEVICE
    assert client.put([1, 2]).device == DEVICE
    assert not client.info().unusable_devices


def test_auto_keeps_large_tensors_on_a_gpu_and_small_ones_off_it(client):
    x = integers(0, 1000, 1000)
    large, small = client.put(x, device="auto"), client.put(x[0], device="auto")
    assert (large.device[:5], small.device) == ("cuda:", "cpu")
    assert_array_equal(client.mv(large, small, device="auto").numpy(), x @ x[0])


@pytest.mark.parametrize("bad", [-1, 1000, 2**40, -(2**63)])
def test_a_bad_index_fails_that_call_alone(client, bad):
    value, good = integers(1, 1000), np.arange(300_000) % 1000
    x, index = client.put(value), good.copy()
    index[123_456] = bad
    for call in (lambda i: client.gather(x, 0, i), lambda i: client.scatter_add(x, 0, i, 1)):
        with pytest.raises(tensord.Error) as caught:
            call(index)
        assert caught.value.reason == "INDEX_OUT_OF_RANGE"
    assert_array_equal(client.gather(x, 0, good).numpy(), value[good])
    assert_array_equal(client.scatter_add(x, 0, good, 1).numpy(), value + 300)


def test_tf32_is_off_unless_a_call_asks(client):
    fine = np.full((256, 256), 1 + 2**-14, np.float32)  # TF32 rounds this to 1.
    identity = np.eye(256, dtype=np.float32)
    np.testing.assert_allclose(client.mm(fine, identity, allow_tf32=True), fine, rtol=2**-10)
    assert_array_equal(client.mm(fine, identity), fine)


def test_concurrent_callers_get_the_bits_of_a_lone_one(server, client):
    def results(caller, seed):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((600, 500), np.float32)
        index = rng.integers(0, 100, x.size)
        resident = caller.put(x)
        return [
            caller.mm(x[:100], x[:100].T),
            caller.scatter_add(x[0], 0, index, x.ravel()),
            caller.bincount(index, x.ravel()),
            caller.broadcast_mul(resident, x[0], [1]).numpy(),
            resident.numpy(),
        ]

    alone = [results(client, seed) for seed in range(8)]

    def repeat(seed):
        with tensord.connect(server.address) as caller:
            for _ in range(3):
                assert all(map(np.array_equal, results(caller, seed), alone[seed]))

    with ThreadPoolExecutor(8) as callers:
        list(callers.map(repeat, range(8)))


def close_while_it_runs(server, observer, x):
    resting = memory_used(observer)
    with ThreadPoolExecutor(1) as thread, tensord.connect(server.address) as caller:
        own = caller.attach(x.handle)
        call = thread.submit(caller.mm, own, own, out=own)
        wait_until(lambda: call.done() or memory_used(observer) > resting)
    if error := call.exception():
        assert error.code == grpc.StatusCode.CANCELLED


def let_the_deadline_pass(server, observer, x):
    try:
        observer.mm(x, x, out=x, timeout=0.1)
    except tensord.Error as error:
        assert error.code == grpc.StatusCode.DEADLINE_EXCEEDED


@pytest.mark.parametrize("interrupt", [close_while_it_runs, let_the_deadline_pass])
def test_a_cancel_stops_a_product_and_frees_its_memory(start_server, interrupt):
    server = start_server()
    with tensord.connect(server.address) as client:
        # The product grows until it is still running when the cancel comes.
        for side in (256, 512, 1024, 2048, 4096, 8192, 16384):
            ones = np.ones(side, np.int64)
            with client.ger(ones, ones, keep=True) as x:
                resting = memory_used(client)
                interrupt(server, client, x)
                wait_until(lambda resting=resting: memory_used(client) == resting)
                stopped = x.refresh().version == 1
                assert_array_equal(client.mv(x, ones).numpy(), side if stopped else side**2)
            if stopped:
                return
    pytest.fail("every product ran to its end")


def test_a_full_gpu_refuses_and_goes_on(start_server):
    with tensord.connect(start_server("--device-memory-limit", "64MiB").address) as client:
        x = np.ones(10 << 20, np.float32)
        resident = client.put(x)
        with pytest.raises(tensord.Error) as caught:
            client.flip(resident)
        assert caught.value.code == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert client.flip(resident, device="auto").device != DEVICE
        resident.release()
        assert_array_equal(client.flip(client.put(x[: 1 << 20])).numpy(), 1)


def test_two_gpus(client):
    if "cuda:1" not in [device.name for device in client.info().devices]:
        pytest.skip("needs two GPUs")
    a, b = integers(2, 700, 400), integers(3, 400, 30)
    first, second = client.put(a), client.put(b, device="cuda:1")

    def work(device):
        for _ in range(3):
            product = client.mm(first, second, device=device)
            assert product.device == device
            assert_array_equal(product.numpy(), a @ b)
            assert_array_equal(client.broadcast_add(first, 1, device=device).numpy(), a + 1)

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(work, ["cuda:0", "cuda:1"]))
    assert_array_equal(first.to("cuda:1").numpy(), a)
