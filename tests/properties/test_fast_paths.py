"""Inputs at the edges of the kernels' shortcuts, which random data would seldom reach."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tensord

rng = np.random.default_rng(7)


def expanded(ids, width):
    return np.repeat(ids[:, None], width, axis=1)


@pytest.mark.parametrize("odd_row", [None, 0, 1, 2500, 4999])
@pytest.mark.parametrize("dtype", [np.int16, np.int64])
def test_an_index_that_is_constant_along_all_rows_but_one(client, odd_row, dtype):
    table = rng.integers(-9, 9, (300, 24)).astype(np.float32)
    src = rng.integers(-9, 9, (5000, 24)).astype(np.float32)
    index = expanded(rng.integers(1, 300, 5000), 24).astype(dtype)
    if odd_row is not None:
        index[odd_row, -1] = 0
    added = table.copy()
    np.add.at(added, (index, np.arange(24)), src)
    with client.put(index) as resident:
        for _ in range(2):  # the second call uses what the first remembered
            assert_array_equal(client.scatter_add(table, 0, resident, src).numpy(), added)
            gathered = client.gather(table, 0, resident).numpy()
            assert_array_equal(gathered, np.take_along_axis(table, index, 0))


def test_an_updated_index_is_read_again(client):
    table = rng.random((50, 8))
    index = expanded(rng.integers(0, 40, 1000), 8)
    with client.put(index) as resident:

        def check(expected):
            gathered = client.gather(table, 0, resident).numpy()
            assert_array_equal(gathered, np.take_along_axis(table, expected, 0))

        check(index)
        client.broadcast_add(resident, 1, out=resident)
        check(index + 1)
        client.put(index, out=resident)
        check(index)
        client.scatter(resident, 0, [[7]], 49, out=resident)
        index[7, 0] = 49
        check(index)


@pytest.mark.parametrize("strays", [0, 3])
def test_stitching_indices_that_are_nearly_in_order(client, strays):
    size = 1_500_000
    indices = [np.arange(0, size, 2), np.arange(0, size, 3)]
    indices[1][rng.integers(2000, 9000, strays)] = rng.integers(size // 2, size, strays)
    data = [rng.random(len(index)) for index in indices]
    expected = np.zeros(size - 1)
    for index, values in zip(indices, data, strict=True):
        expected[index] = values
    assert_array_equal(client.dynamic_stitch(indices, data), expected)


@pytest.mark.parametrize("ordered", [False, True])
def test_scattering_into_a_table_larger_than_the_cache(client, ordered):
    # Whole numbers, whose sums are the same in any order.
    x = rng.integers(2**40, size=1_000_000).astype(np.float64)
    index = rng.integers(0, len(x), 600_000)
    if ordered:
        index.sort()
    src = rng.integers(2**40, size=len(index)).astype(np.float64)
    stored, added = x.copy(), x.copy()
    stored[index] = src
    np.add.at(added, index, src)
    assert_array_equal(client.scatter(x, 0, index, src), stored)
    assert_array_equal(client.scatter_add(x, 0, index, src), added)
    for bad in (-1, len(x)):
        index[300_001] = bad
        with pytest.raises(tensord.Error, match=f"index holds {bad}"):
            client.scatter(x, 0, index, src)


@pytest.mark.parametrize(
    ("low", "high", "bins"),
    [(0, 1, 256), (-1, 1, 1000), (0.1, 0.7, 41), (100, 103.3, 7), (-1e-20, 3e-20, 99), (0, 41, 41)],
)
def test_float32_values_next_to_bin_edges(client, low, high, bins):
    edges = np.linspace(low, high, bins + 1).astype(np.float32)
    steps = np.arange(-12, 13, dtype=np.float32)[:, None] ** 3
    near = (edges + steps * np.spacing(edges)).ravel()
    special = np.array([np.nan, np.inf, -np.inf, 3e38, -3e38], np.float32)
    middles = np.full(20 * len(near), low + (high - low) / bins / 2, np.float32)
    x = rng.permutation(np.concatenate([near, special, middles]))
    exact = x.astype(np.float64)
    inside = exact[(exact >= low) & (exact <= high)]
    numbers = np.minimum(np.floor((inside - low) * bins / (high - low)), bins - 1)
    expected = np.bincount(numbers.astype(int), minlength=bins)
    assert_array_equal(client.histc(x, bins, low, high), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64, np.complex128])
def test_mirroring_an_image(client, dtype):
    image = rng.integers(0, 100, (5, 1001, 3)).astype(dtype)
    assert_array_equal(client.flip(image, [1]), image[:, ::-1])


def test_results_that_are_too_large_to_cache(client):
    x = rng.integers(0, 3, (2501, 2003)).astype(np.float64)
    with client.put(x) as resident:
        assert_array_equal(client.flip(resident, [1]).numpy(), x[:, ::-1])
        assert_array_equal(client.broadcast_mul(resident, x[0], [1]).numpy(), x * x[0])
        assert_array_equal(client.nonzero(resident).numpy(), np.argwhere(x))
        sparse = client.to_sparse(resident)
        assert_array_equal(client.to_dense(client.sparse_add(sparse, sparse)).numpy(), 2 * x)


@pytest.mark.parametrize("shape", [(2**20,) * 2, (2**40,) * 2, (2**62,) * 5])
def test_sorting_coordinates_of_any_width(client, shape):
    choices = rng.integers(0, shape[0], 6)
    indices = rng.choice(choices, (40_000, len(shape)))
    order = np.lexsort(indices.T[::-1])
    result = client.sparse_reorder(tensord.Sparse(indices, np.arange(len(indices)), shape))
    assert_array_equal(result.indices, indices[order])
    assert_array_equal(result.values, order)


def test_float32_weights_count_past_2_to_the_24(client):
    size = 2**24 + 10
    total = client.bincount(np.zeros(size, np.uint8), np.ones(size, np.float32))
    assert total.tolist() == [size]
