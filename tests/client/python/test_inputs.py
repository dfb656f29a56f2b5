"""What the client takes as operands and parameters, and what it gives back."""

import array
import datetime

import grpc
import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
import torch
from numpy.testing import assert_array_equal

import tensord

DTYPES = [np.dtype(code) for code in [*"?bhilqBHILQefdFD", ml_dtypes.bfloat16]]


def echo(client, value):
    return client.flip(value, [])


def assert_is(actual, expected):
    assert type(actual) is np.ndarray
    assert actual.flags.writeable and actual.flags.owndata and actual.flags.aligned
    assert actual.dtype.isnative
    assert (actual.dtype.name, actual.shape) == (expected.dtype.name, expected.shape)
    assert actual.tobytes() == expected.astype(actual.dtype).tobytes()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)], ids=str)
def test_dtypes(client, dtype, shape):
    x = np.asarray(np.random.default_rng(0).integers(0, 100, shape)).astype(dtype)
    assert_is(echo(client, x), x)
    assert_is(client.put(x).numpy(), x)


def misaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def record_field(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


LAYOUTS = {
    "Fortran": np.asfortranarray,
    "transposed": lambda x: x.transpose(1, 2, 0),
    "reversed": lambda x: x[::-1, :, ::-1],
    "stepped": lambda x: x[:, 1::2],
    "one column": lambda x: x[:, :, 1],
    "broadcast": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "big-endian": lambda x: x.astype(">f8"),
    "big-endian complex": lambda x: (x * (1 + 2j)).astype(">c8").T,
    "bfloat16 transposed": lambda x: x.astype(ml_dtypes.bfloat16).T,
    "misaligned": misaligned,
    "record field": record_field,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [4, 100_001], ids=["inline", "streamed"])
def test_strides_and_byte_orders(client, layout, rows):
    x = LAYOUTS[layout](np.random.default_rng(0).random((2, rows, 3)))
    before = x.copy()
    assert_is(echo(client, x), before)
    assert_is(client.put(x).numpy(), before)
    assert x.dtype == before.dtype and x.tobytes() == before.tobytes()


class OnlyDLPack:
    def __dlpack__(self, **options):
        return np.arange(3.0).__dlpack__(**options)

    def __dlpack_device__(self):
        return (1, 0)


class OnlyArray:
    def __array__(self, dtype=None, copy=None):
        return np.arange(3.0)


class FailingDLPack(OnlyArray):
    def __dlpack__(self, **options):
        raise BufferError("not this dtype")


ARRAY_LIKES = {
    "nested list": ([[1, 2], [3, 4]], np.array([[1, 2], [3, 4]])),
    "tuple": ((1.5, 2), np.array([1.5, 2])),
    "range": (range(3), np.arange(3)),
    "empty lists": ([[], []], np.zeros((2, 0))),
    "integers past int64": ([2**64 - 1, 1], np.array([2**64 - 1, 1], np.uint64)),
    "buffer": (array.array("h", [1, 2]), np.int16([1, 2])),
    "NumPy scalar": (np.float16(2), np.array(2, np.float16)),
    "nothing masked": (np.ma.array([1.0, 2.0], mask=False), np.array([1.0, 2.0])),
    "DLPack": (OnlyDLPack(), np.arange(3.0)),
    "__array__": (OnlyArray(), np.arange(3.0)),
    "__array__ after DLPack": (FailingDLPack(), np.arange(3.0)),
    "torch transposed": (torch.arange(4).reshape(2, 2).T, np.array([[0, 2], [1, 3]])),
    "torch with grad": (torch.ones(2, requires_grad=True), np.ones(2, np.float32)),
    "torch conjugate": (torch.tensor([1 + 2j]).conj(), np.complex64([1 - 2j])),
    "torch negated": (torch.tensor([1 + 2j]).conj().imag, np.float32([-2])),
    "torch bfloat16": (
        torch.tensor([[1.5, 2], [3, 4]], dtype=torch.bfloat16, requires_grad=True).T,
        np.array([[1.5, 3], [2, 4]], ml_dtypes.bfloat16),
    ),
}


@pytest.mark.parametrize("name", ARRAY_LIKES)
def test_array_likes(client, name):
    value, expected = ARRAY_LIKES[name]
    assert_is(echo(client, value), expected)
    assert_is(client.put(value).numpy(), expected)


@pytest.mark.parametrize(
    "y",
    [True, 2, 2.5, 2j, np.int64(2), np.float64(2.5), np.array(2.5), np.complex128(2j)],
    ids=repr,
)
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_only_python_numbers_are_weak(client, dtype, y):
    x = np.array([1, 2], dtype)
    assert_is(client.broadcast_add(x, y, []), x + y)


def test_the_largest_integers_stay_exact(client):
    assert client.scatter(np.uint64([0]), 0, [0], 2**64 - 1).tolist() == [2**64 - 1]
    assert client.scatter(np.int64([0]), 0, [0], -(2**63)).tolist() == [-(2**63)]


def test_an_empty_list_serves_as_indices(client):
    assert_is(client.gather(np.float32([1]), 0, []), np.float32([]))
    assert_is(client.bincount([], minlength=2), np.array([0, 0]))


def test_parameters_take_numpy_and_torch_values(client):
    x = np.arange(6.0).reshape(2, 3)
    for axes in (1, np.int8(1), np.array(1), (1,), np.array([1]), range(1, 2), torch.tensor([1])):
        assert_is(client.flip(x, axes), x[:, ::-1])
    assert client.histc(x, np.uint8(2), np.float32(0), torch.tensor(6)).tolist() == [3, 3]
    assert client.addr([[1.0]], [2.0], [3.0], np.float32(0.5), np.array(2)).tolist() == [[12.5]]


def test_a_list_of_tensors_may_be_any_iterable(client):
    grids = client.meshgrid(client.put([n, n]) for n in (1, 2))
    assert [grid.numpy().tolist() for grid in grids] == [[[1, 1]] * 2, [[2, 2]] * 2]


def test_a_list_of_one_result_is_still_a_list(client):
    assert [part.tolist() for part in client.dynamic_partition([5], [0], 1)] == [[5]]


MASKED = np.ma.array([1.0, 2.0], mask=[False, True])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (MASKED, "masked"),
        ([MASKED, MASKED], "masked"),
        (np.array([1, None]), "object"),
        (np.array(["2020-01-01"], "datetime64[D]"), "datetime64"),
        (np.array([1], "timedelta64[s]"), "timedelta64"),
        ([datetime.date.min], "object"),
        (np.ones(2, np.longdouble), "not supported"),
        (np.zeros(2, "i4,f4"), "not supported"),
        (np.zeros(2, ml_dtypes.float8_e5m2), "float8"),
        ("12", "expected a tensor"),
        (None, "expected a tensor"),
        ({1, 2}, "expected a tensor"),
        ([[1], [1, 2]], "cannot read"),
        ([2**63, -1], "neither int64 nor uint64"),
        ([2**64], "neither int64 nor uint64"),
        (2**64, "neither int64 nor uint64"),
        (torch.eye(2).to_sparse(), "torch"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_operands_that_would_lose_meaning_are_refused(client, value, message):
    with pytest.raises(tensord.ArgumentError, match=f"^Flip: x: .*{message}") as caught:
        client.flip(value)
    assert caught.value.code == grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.histc([1], bins=2.5), "Histc: bins: expected an integer, not 2.5"),
        (lambda c: c.histc([1], bins=2**63), "bins: .* int64"),
        (lambda c: c.histc([1], min=1j), "min: expected a real number"),
        (lambda c: c.histc([1], max="3"), "max: expected a number"),
        (lambda c: c.flip([1], [0.0]), "axes: expected an integer"),
        (lambda c: c.gather([1], None, [0]), "axis: expected an integer, not None"),
        (lambda c: c.meshgrid([[1]], 3), "indexing: expected a string"),
        (lambda c: c.meshgrid(3), "tensors: expected a list"),
        (lambda c: c.addr([1], [1], [1], np.ones(2)), "beta: expected a number"),
        (lambda c: c.sparse_reduce_sum([1], None, "no"), "keep_dims: expected a number"),
        (lambda c: c.flip([1], out=np.zeros(1)), "out takes resident tensors"),
        (lambda c: c.flip([1], if_version=1), "if_version needs out"),
        (lambda c: c.flip([1], priority="urgent"), "priority: expected one of low, normal, high"),
        (lambda c: c.flip([1], timeout="1"), "timeout: expected a number"),
        (lambda c: tensord.Sparse([[0.5]], [1], [2]), "indices must hold integers"),
        (lambda c: tensord.Sparse([[0, 1, 2], [0, 1, 2]], [1, 2, 3], [3, 3]), r"shape \(3, 2\)"),
        (lambda c: tensord.Sparse([[0]], [[1]], [2]), "values needs rank 1"),
        (lambda c: tensord.Sparse.csr([0, 1], [0], [1], [2, 2]), r"row_offsets .* \(3,\)"),
    ],
)
def test_wrong_parameters_are_named(client, call, message):
    with pytest.raises(tensord.ArgumentError, match=message):
        call(client)


@pytest.mark.parametrize("family", ["array", "matrix"])
@pytest.mark.parametrize("form", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_scipy_formats_come_back_in_their_family(client, family, form):
    a, b = np.array([[1.0, 0, -2], [0, 0, 3]]), np.array([[0, 4.0, -1], [0, 0, 1]])
    make = getattr(scipy.sparse, f"{form}_{family}")
    expected_type = getattr(scipy.sparse, f"{'csr' if form == 'csr' else 'coo'}_{family}")
    resident = client.sparse_maximum(client.put(make(a)), make(b))
    for result in (client.sparse_maximum(make(a), make(b)), resident.numpy()):
        assert type(result) is expected_type
        assert_array_equal(result.toarray(), np.maximum(a, b))


def test_scipy_operands_are_sent_as_they_are_and_left_alone(client):
    x = scipy.sparse.csr_array(([1.0, 2.0, 3.0, 0.0], [2, 0, 2, 1], [0, 3, 4]), (2, 3))
    result = client.sparse_reorder(x)
    assert (result.indices.tolist(), result.data.tolist()) == ([0, 2, 2, 1], [2, 1, 3, 0])
    assert (x.indices.tolist(), x.data.tolist()) == ([2, 0, 2, 1], [1, 2, 3, 0])


@pytest.mark.parametrize("shape", [(4,), (2, 2, 3)])
def test_scipy_arrays_of_other_ranks(client, shape):
    dense = np.random.default_rng(0).integers(0, 2, shape)
    x = scipy.sparse.coo_array(dense)
    result = client.sparse_add(x, x)
    assert type(result) is scipy.sparse.coo_array
    assert_array_equal(result.toarray(), 2 * dense)


def test_a_result_that_scipy_cannot_hold_comes_back_as_sparse(client):
    half = tensord.Sparse([[0, 1]], np.float16([1.5]), [2, 2])
    result = client.sparse_add(scipy.sparse.eye_array(2, dtype=np.int8), half)
    assert repr(result) == "tensord.Sparse(float16[2, 2], coo, nnz=3)"


def test_sparse_in_sparse_out(client):
    result = client.to_sparse(tensord.Sparse([[1, 2], [0, 1]], [5, 6], [2, 3]), "csr")
    assert (result.row_offsets.tolist(), result.columns.tolist()) == ([0, 1, 2], [1, 2])
    assert (result.indices.tolist(), result.values.tolist()) == ([[0, 1], [1, 2]], [6, 5])
    assert result.to_scipy().toarray().tolist() == [[0, 6, 0], [0, 0, 5]]
    assert client.to_dense(tensord.Sparse([2], [7], [3])).tolist() == [0, 0, 7]


def test_results_of_one_size_but_another_dtype_or_shape_are_told_apart(client):
    x = np.arange(6, dtype=np.int32)
    for value in (x, x + 1, x.view(np.float32), x.reshape(2, 3), x.reshape(3, 2), x.reshape(3, 2)):
        assert_is(echo(client, value), value)
