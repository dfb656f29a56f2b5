"""Resident tensors: their values, their updates and their lifetimes."""

import copy
import gc
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import scipy.sparse
from client_helpers import handles, run_python, wait_until
from numpy.testing import assert_array_equal

import tensord


@pytest.fixture
def observer(server):
    """Sees the server without prompting `client` to send the releases that it is holding."""
    with tensord.connect(server.address) as observer:
        yield observer


def test_properties(client):
    x = client.put(np.zeros((2, 3), np.float32), lease=500)
    assert (x.dtype, x.shape, x.ndim, x.nbytes) == (np.float32, (2, 3), 2, 24)
    assert (x.layout, x.nnz, x.version, x.device, x.lease) == ("dense", None, 1, "cpu", 500)
    client.close()
    assert repr(x) == f"tensord.Resident(float32[2, 3], version=1, handle={x.handle!r})"


def test_keep_follows_the_operands_unless_it_is_given(client):
    x = client.put([1, 2])
    assert client.ger(x, [1]).numpy().tolist() == [[1], [2]]
    assert client.flip(x, keep=False).tolist() == [2, 1]
    assert client.flip([1, 2], keep=True, lease=77).lease == 77


def test_numpy_reads_a_resident_tensor(client):
    x = client.put([1, 2])
    assert_array_equal(np.asarray(x, np.float32), np.float32([1, 2]), strict=True)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(x, copy=False)
    with pytest.raises(TypeError, match="to_dense"):
        np.asarray(client.put(scipy.sparse.eye_array(2)))


@pytest.mark.parametrize("bounds", [(1, 3), (None, 2), (-2, None), (3, 1), (4, 99), (7, 9)])
@pytest.mark.parametrize("width", [0, 3, 100_000])
def test_a_range_of_rows(client, bounds, width):
    x = np.arange(5.0 * width).reshape(5, width)
    assert_array_equal(client.put(x).numpy(*bounds), x[slice(*bounds)], strict=True)


def test_writes_raise_the_version(client):
    x = client.put([1, 2])
    assert client.flip(x, out=x, if_version=1) is x
    assert client.put([5, 6], out=x, if_version=2) is x
    for stale in (client.flip, client.put):
        with pytest.raises(tensord.Error) as caught:
            stale([0, 0], out=x, if_version=2)
        assert caught.value.code == grpc.StatusCode.ABORTED
    assert (x.version, x.numpy().tolist()) == (3, [5, 6])


def test_a_sparse_tensor_that_another_client_grew(client, observer):
    x = client.put(tensord.Sparse([], np.zeros(0), [10**6]))
    grown = tensord.Sparse(np.arange(10**6), np.ones(10**6), [10**6])
    observer.put(grown, out=observer.attach(x.handle))
    assert x.numpy().nnz == 10**6
    assert (x.version, x.refresh().version, x.nnz) == (1, 2, 10**6)


def test_dropped_tensors_are_released_in_the_background(client, observer):
    tensors = [client.put([n]) for n in range(1100)]
    made = {x.handle for x in tensors}
    assert made <= handles(observer)
    tensors.append(tensors)  # Only the cycle collector can free them now.
    del tensors
    gc.collect()
    wait_until(lambda: not made & handles(observer))


def test_release(client, observer):
    x = client.put([1])
    x.release()
    x.release()
    with pytest.raises(tensord.Error) as caught:
        client.flip(x)
    assert (caught.value.code, caught.value.reason) == (grpc.StatusCode.NOT_FOUND, "UNKNOWN_HANDLE")
    with client.put([1]) as y:
        assert y.handle in handles(observer)
    assert y.handle not in handles(observer)


def test_close_releases_what_the_client_owns(client, observer):
    theirs = observer.put([1])
    mine, attached, detached = client.put([2]), client.attach(theirs.handle), client.put([3])
    detached.detach()
    client.close()
    client.close()
    mine.release()
    assert mine.handle not in handles(observer)
    assert {attached.handle, detached.handle} <= handles(observer)
    observer.attach(detached.handle, own=True)
    assert detached.handle not in handles(observer)
    with pytest.raises(tensord.Error, match="closed"):
        mine.numpy()


def test_a_tensor_outlives_its_client_object(server, observer):
    threads = set(threading.enumerate())
    x = tensord.connect(server.address).put([1])
    keepers = [t for t in set(threading.enumerate()) - threads if "tensord" in t.name]
    gc.collect()
    assert x.numpy().tolist() == [1]
    handle = x.handle
    del x
    wait_until(lambda: handle not in handles(observer))
    wait_until(lambda: len(keepers) == 1 and not keepers[0].is_alive())


def test_leases_are_renewed_only_while_a_tensor_is_held(client, observer):
    client.put([0]).detach()  # The keeper now sleeps until a far later renewal.
    held = client.put([1], lease=6)
    abandoned = client.put([2], lease=6).detach()
    wait_until(lambda: abandoned not in handles(observer))
    time.sleep(0.5)
    assert held.numpy().tolist() == [1]


def test_a_copy_that_would_release_twice_is_refused(client):
    for duplicate in (copy.copy, pickle.dumps):
        with pytest.raises(TypeError, match="handle"):
            duplicate(client.put([1]))


def test_threads_share_a_client(client, observer):
    before = handles(observer)
    total = client.put(np.zeros(1, np.int64))

    def work(n):
        for _ in range(25):
            assert client.flip(client.put([n, 0])).numpy().tolist() == [0, n]
            client.scatter_add(total, 0, [0], 1, out=total)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert (total.numpy().tolist(), total.version) == ([200], 201)
    wait_until(lambda: handles(observer) - before == {total.handle})


def test_dropped_tensors_make_room_at_once(start_server):
    with tensord.connect(start_server("--memory-limit", "16MiB").address) as client:
        block = np.zeros(500_000, np.uint8)
        held = []
        with pytest.raises(tensord.Error) as caught:
            for _ in range(100):
                held.append(client.put(block))
        assert caught.value.reason == "MEMORY_FULL"
        for _ in range(20):
            held.pop()
            held.append(client.put(block))


def test_exit_releases_what_the_process_owns(server, observer):
    source = "x = c.put([1]); print(x.handle, c.put([2]).handle, c.put([3], lease=300).detach())"
    held, dropped, detached = run_python(server.address, source).split()
    assert handles(observer) & {held, dropped, detached} == {detached}
    observer.attach(detached).release()


def test_a_forked_child_uses_the_client_and_leaves_the_parents_tensors(server, observer):
    source = """
        x, y = c.put([1, 2]), c.put([3])
        if os.fork() == 0:
            del y
            own = c.flip(x)
            print(own.handle, own.numpy().tolist() == [2, 1])
            sys.exit()
        assert os.wait()[1] == 0
        print(x.numpy().tolist() == [1, 2] and y.numpy().tolist() == [3])
    """
    handle, *verdicts = run_python(server.address, source).split()
    assert verdicts == ["True", "True"]
    assert handle not in handles(observer)
