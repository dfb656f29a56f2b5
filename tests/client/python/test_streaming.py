"""Operands and results that are too large for one message."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from client_helpers import handles
from numpy.testing import assert_array_equal

import tensord

MIB = 1 << 20


@pytest.fixture(autouse=True)
def no_temporary_is_left(client):
    before = handles(client)
    yield
    assert handles(client) <= before


def random_bytes(size):
    return np.random.default_rng(size).integers(0, 256, size, np.uint8)


@pytest.mark.parametrize("size", [MIB, MIB + 1, 4 * MIB - 1, 4 * MIB, 4 * MIB + 1, 65 * MIB])
def test_sizes_around_each_limit(client, size):
    x = random_bytes(size)
    result = client.flip(x)
    assert result.flags.owndata and result.flags.writeable
    assert np.array_equal(result, x[::-1])
    assert np.array_equal(client.put(x).numpy(), x)


def test_many_operands_that_are_large_only_together(client):
    data = random_bytes(70 * MIB).reshape(35, 1, -1)
    result = client.dynamic_stitch([[34 - n] for n in range(35)], list(data))
    assert np.array_equal(result, data[::-1, 0])


def test_several_large_results(client):
    rows, columns = np.arange(2100.0), np.arange(2000.0)
    actual = client.meshgrid([rows, columns])
    assert all(map(np.array_equal, actual, np.meshgrid(rows, columns, indexing="ij")))


@pytest.mark.parametrize("form", ["coo", "csr"])
def test_large_sparse_tensors(client, form):
    x = scipy.sparse.random_array((3001, 2000), density=0.1, format=form, rng=0, dtype=np.float32)
    for result, factor in [(client.sparse_add(x, x), 2), (client.put(x).numpy(), 1)]:
        assert result.format == form
        assert_array_equal(result.toarray(), factor * x.toarray())


def test_csr_index_arrays_of_two_dtypes(client):
    count = 400_000
    x = tensord.Sparse.csr(np.arange(count + 1), np.ones(count, ">u2"), np.ones(count), [count, 2])
    assert client.sparse_reduce_sum(client.put(x), [0]).numpy().tolist() == [0, count]


def test_an_upload_does_not_copy_a_strided_array_whole(client):
    x = np.broadcast_to(np.arange(2 * MIB, dtype=">f4"), (8, 2 * MIB))
    tracemalloc.start()
    try:
        resident = client.put(x)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 8
    assert np.array_equal(resident.numpy(7)[0], x[7])


def test_a_failed_call_releases_its_operands_while_the_error_is_held(client):
    before = handles(client)
    with pytest.raises(tensord.Error) as caught:
        client.mm(np.zeros((1024, 1024)), np.zeros((1025, 1024)))
    assert handles(client) <= before
    assert caught.value.reason == "SHAPE_MISMATCH"


def test_an_upload_that_can_never_fit_is_refused(client):
    with pytest.raises(tensord.Error) as caught:
        client.flip(np.broadcast_to(np.uint8(0), [2**46]))
    assert caught.value.reason == "TOO_LARGE"


@pytest.mark.slow
def test_past_two_gibibytes_and_two_billion_elements(client):
    if client.info().devices[0].memory_limit_bytes < 10 << 30:
        pytest.skip("needs 10 GiB of memory")
    size = 2**31 + 4099
    marks = {5: 1, 2**31 - 1: 2, 2**31: 3, size - 1: 4}
    x = np.zeros(size, np.uint8)
    x[list(marks)] = list(marks.values())
    resident = client.put(x)

    assert client.nonzero(resident).numpy().ravel().tolist() == list(marks)
    assert client.bincount(resident).numpy().tolist() == [size - 4, 1, 1, 1, 1]
    assert client.histc(resident, 2, 0, 4).numpy().tolist() == [size - 3, 3]
    assert client.gather(resident, 0, list(marks)).numpy().tolist() == [1, 2, 3, 4]
    assert client.to_sparse(resident).numpy().indices.ravel().tolist() == list(marks)
    with client.broadcast_add(resident, 1, []) as shifted:
        assert shifted.numpy(2**31 - 2, 2**31 + 2).tolist() == [1, 3, 4, 1]
    client.scatter_add(resident, 0, [2**31 + 1] * 2, 3, out=resident)
    x[2**31 + 1] = 6

    flipped = client.flip(resident, keep=False)
    assert flipped.shape == (size,)
    assert np.count_nonzero(flipped) == 5
    assert all(flipped[size - 1 - n] == x[n] for n in [*marks, 2**31 + 1])
