"""Memory and precision must follow the job, not the size of what lies around it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensord


@pytest.fixture
def small(start_server):
    """A client of a server with 64 MiB."""
    with tensord.connect(start_server("--memory-limit", "64MiB").address) as client:
        yield client


@pytest.mark.parametrize("cells", [1, 2_000_000, 20_000_000])
def test_float32_sums_do_not_depend_on_the_size_of_the_result(client, cells):
    terms = np.full(10**6, 0.1, np.float32)
    zeros = np.zeros(len(terms), np.int64)
    entries = tensord.Sparse(np.c_[zeros, np.arange(len(terms))], terms, (cells, len(terms)))
    for sums in (
        client.bincount(zeros, terms, cells, keep=True),
        client.sparse_reduce_sum(entries, [1], keep=True),
    ):
        assert sums.shape == (cells,)
        assert sums.numpy(0, 1).tolist() == [100_000]


def test_releasing_one_partition_frees_its_memory(small):
    ids = np.zeros(2000, np.int8)
    ids[0] = 1
    data = np.ones((2000, 1500))
    large, little = small.dynamic_partition(data, ids, 2, keep=True)
    large.release()
    assert small.put(np.zeros(50 << 20, np.uint8)).nbytes == 50 << 20
    assert_array_equal(little.numpy(), data[:1])


def test_long_lists_count_against_the_memory_limit(small):
    with pytest.raises(tensord.Error) as refusal:
        small.dynamic_stitch([0] * 20_000, [1] * 20_000)
    assert refusal.value.reason == "TOO_LARGE"
    assert small.dynamic_stitch(list(range(1000)), [1] * 1000).sum() == 1000


def test_a_result_may_take_most_of_the_memory(small):
    last = 6_000_000
    with small.bincount([last], keep=True) as counts:
        assert counts.numpy(last - 1, last + 1).tolist() == [0, 1]
    with small.histc([1.0], last, 0, 1, keep=True) as counts:
        assert counts.numpy(last - 2, last).tolist() == [0, 1]
    tall = tensord.Sparse([[0, 0]], [1.0], (last, 1))
    assert small.to_sparse(tall, "csr", keep=True).nnz == 1


@pytest.mark.parametrize("adjoint_b", [False, True])
def test_a_few_entries_convert_only_their_rows_of_a_table(small, adjoint_b):
    table = np.arange(9_000_000, dtype=np.float32).reshape(-1, 60)
    picks = tensord.Sparse([[0, 7], [0, 140_000], [1, 7]], [1.0, 2.0, 3.0], (2, len(table)))
    resident = small.put(table.T if adjoint_b else table)
    result = small.sparse_dense_matmul(picks, resident, adjoint_b=adjoint_b).numpy()
    wide = table[[7, 140_000]].astype(np.float64)
    assert_array_equal(result, [wide[0] + 2 * wide[1], 3 * wide[0]])


def test_joining_thousands_of_tensors_of_two_dtypes(client):
    unsorted = tensord.Sparse([[1], [0], [1]], np.array([100, 5, 100], np.int8), [2])
    joined = client.sparse_concat([unsorted] * 10_000 + [tensord.Sparse([[0]], [1.0], [1])], 0)
    assert_array_equal(joined.indices.ravel(), np.arange(20_001))
    assert_array_equal(joined.values, [5.0, -56.0] * 10_000 + [1.0])


def test_a_threshold_compares_large_integers_exactly(client):
    values = np.array([2**53 + 3, 2**53 + 4, -(2**53) - 3, -(2**63)])
    a = tensord.Sparse([[0], [1], [2], [3]], values, [4])
    nothing = tensord.Sparse(np.zeros((0, 1), int), values[:0], [4])
    assert client.sparse_add(a, nothing, 2.0**53 + 4).indices.ravel().tolist() == [1, 3]


def test_a_scalar_in_a_meshgrid_keeps_its_value(client):
    first, second = client.meshgrid([16777217, np.ones(2, np.float32)])
    assert first.tolist() == [[16777217, 16777217]]
    assert second.dtype == np.float32
