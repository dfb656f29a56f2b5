"""`out` with operands that are all one tensor, with views of it, and with calls that fail."""

import numpy as np
import pytest
from drawing import INTEGERS

import tensord

ON_ITSELF = {
    "flip": (lambda c, x, **out: c.flip(x, **out), np.flip),
    "transposed add": (lambda c, x, **out: c.broadcast_add(x, x, [1, 0], **out), lambda x: x + x.T),
    "transpose": (lambda c, x, **out: c.broadcast_copy(x, x, [1, 0], **out), np.transpose),
    "mm": (lambda c, x, **out: c.mm(x, x, **out), lambda x: x @ x),
    "addmm": (lambda c, x, **out: c.addmm(x, x, x, 2, **out), lambda x: 2 * x + x @ x),
    "gather": (
        lambda c, x, **out: c.gather(x, 0, x, **out),
        lambda x: np.take_along_axis(x, x, 0),
    ),
    "scatter_add": (
        lambda c, x, **out: c.scatter_add(x, 1, x, x, **out),
        lambda x: x + [np.bincount(row, row, len(row)).astype(np.int64) for row in x],
    ),
}


@pytest.mark.parametrize("name", ON_ITSELF)
@pytest.mark.parametrize("size", [3, 300])
def test_out_is_every_operand(client, name, size):
    call, reference = ON_ITSELF[name]
    value = np.random.default_rng(size).integers(0, size, (size, size))
    x = client.put(value)
    call(client, x, out=x)
    np.testing.assert_array_equal(x.numpy(), reference(value))


SAME_ELEMENTS = {
    "flip": lambda c, x: c.flip(x, []),
    "meshgrid": lambda c, x: c.meshgrid([x])[0],
    "to_dense": lambda c, x: c.to_dense(x),
    "broadcast_copy": lambda c, x: c.broadcast_copy(x, x),
    "scatter": lambda c, x: c.scatter(x, 0, [], 1),
    "dynamic_partition": lambda c, x: c.dynamic_partition(x, [0, 0, 0], 1)[0],
}


@pytest.mark.parametrize("name", SAME_ELEMENTS)
def test_a_result_and_its_operand_change_apart(client, name):
    x = client.put([1, 2, 3])
    y = SAME_ELEMENTS[name](client, x)
    client.scatter(x, 0, [0], 7, out=x)
    client.scatter(y, 0, [2], 9, out=y)
    assert (x.numpy().tolist(), y.numpy().tolist()) == ([7, 2, 3], [1, 2, 9])


def test_nothing_cached_outlives_a_write(client):
    x = np.arange(64.0 * 64).reshape(64, 64)
    value = np.repeat(np.arange(64)[::-1, None], 64, axis=1)
    index = client.put(value)
    for row in range(3):
        result = client.gather(x, 0, index, keep=False)
        np.testing.assert_array_equal(result, np.take_along_axis(x, value, 0))
        value[0, 0] = row
        client.scatter(index, 0, [[0]], row, out=index)
    client.scatter(index, 0, [[5]], 64, out=index)
    with pytest.raises(tensord.Error, match="64"):
        client.gather(x, 0, index)


def bad_indices(dtype):
    info = np.iinfo(dtype)
    # 2^32 + 1 is in range once cut to 32 bits.
    return [n for n in (100, -1, info.min, info.max, 2**32 + 1) if n and info.min <= n <= info.max]


@pytest.mark.parametrize("op", ["scatter", "scatter_add", "gather", "dynamic_partition"])
@pytest.mark.parametrize("size", [5, 100_003])
def test_one_bad_index_fails_the_call_and_changes_nothing(client, op, size):
    rng = np.random.default_rng(size)
    value = np.arange(100.0)
    x = client.put(value)
    call = {
        "gather": lambda index: client.gather(x, 0, index),
        "dynamic_partition": lambda index: client.dynamic_partition(index, index, 100),
    }.get(op, lambda index: getattr(client, op)(x, 0, index, np.ones(size), out=x))
    for dtype in INTEGERS:
        for bad in bad_indices(dtype):
            index = rng.integers(0, 100, size, dtype)
            index[rng.choice([0, size // 2, size - 1])] = bad
            with pytest.raises(tensord.Error) as caught:
                call(index)
            assert caught.value.reason == "INDEX_OUT_OF_RANGE"
            assert str(bad) in str(caught.value)
    assert x.refresh().version == 1
    np.testing.assert_array_equal(x.numpy(), value)
