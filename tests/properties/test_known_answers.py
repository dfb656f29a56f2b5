"""Small calls whose answers follow from the rules, each a place where a library has gone wrong."""

import grpc
import ml_dtypes
import numpy as np
import pytest
from numpy import inf, nan
from record import assert_same

import tensord


def f32(values):
    return np.array(values, np.float32)


def i64(values):
    return np.array(values, np.int64)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def coo(shape, entries, dtype=np.float32):
    """`entries` are (coordinate..., value), in the order to store them."""
    values = np.array([entry[-1] for entry in entries], dtype)
    return tensord.Sparse([entry[:-1] for entry in entries], values, shape)


CUBE = zeros(2, 3, 2)
BIG = 2**40

# What each shows: (op, arguments, result).
ANSWERS = {
    "flip of a matrix that is not square": (
        "flip", [f32([[1, 2, 3, 4], [5, 6, 7, 8]]), [1]], f32([[4, 3, 2, 1], [8, 7, 6, 5]])),
    "flip of no axes": ("flip", [f32([7, 8, 9]), []], f32([7, 8, 9])),
    "flip at rank 32": (
        "flip", [f32([1, 2]).reshape([1] * 31 + [2])], f32([2, 1]).reshape([1] * 31 + [2])),
    "histc of a value on an edge": ("histc", [f32([1]), 41, 0, 41], i64([0, 1] + [0] * 39)),
    "histc counts max, but no NaN or outlier": (
        "histc", [f32([0, 1, 4, nan, -1, 5]), 2, 0, 4], i64([2, 1])),
    "histc widens a point": ("histc", [f32([5, 5]), 4], i64([0, 0, 2, 0])),
    "histc skips infinities outside its range": ("histc", [f32([inf, -inf, 1]), 1, 0, 2], i64([1])),
    "histc has 100 bins": ("histc", [f32([0, 1])], i64([1] + [0] * 98 + [1])),
    "histc counts past float32": (
        "histc", [zeros(2**24 + 3, dtype=np.int8), 1, 0, 1], i64([2**24 + 3])),
    "bincount of nothing": ("bincount", [i64([]), None, 3], i64([0, 0, 0])),
    "bincount of the largest uint8": ("bincount", [np.uint8([255])], i64([0] * 255 + [1])),
    "meshgrid in xy order": (
        "meshgrid", [[f32([1, 5]), f32([2, 3, 4])], "xy"],
        [f32([[1, 5]] * 3), f32([[2, 2], [3, 3], [4, 4]])]),
    "scatter_add with an index smaller than x": (
        "scatter_add", [zeros(2, 3), 0, i64([[1, 0]]), f32([[4, 9]])], f32([[0, 9, 0], [4, 0, 0]])),
    "scatter_add sums float16 in float32": (
        "scatter_add", [np.float16([0]), 0, i64([0] * 4096), 1], np.float16([4096])),
    "scatter lets the last write win": (
        "scatter", [zeros(2), 0, i64([1, 1, 1]), f32([4, 5, 6])], f32([0, 6])),
    "scatter at rank 0": ("scatter", [f32(1), 0, i64(0), f32(5)], f32(5)),
    "scatter_add at rank 0": ("scatter_add", [f32(1), -1, i64(0), f32(5)], f32(6)),
    "gather at rank 0": ("gather", [f32(7), 0, i64(0)], f32(7)),
    "broadcast of a row vector on a middle axis": (
        "broadcast_add", [CUBE, f32([[5, 6, 7]]), [1]], f32([[[5, 5], [6, 6], [7, 7]]] * 2)),
    "broadcast on two axes apart": (
        "broadcast_add", [CUBE, f32([[1, 2], [3, 4]]), [0, 2]], f32([[[1, 2]] * 3, [[3, 4]] * 3])),
    "broadcast takes the first reading that fits": (
        "broadcast_copy", [zeros(2, 2), f32([[1, 2], [3, 4]]), [1, 0]], f32([[1, 3], [2, 4]])),
    "broadcast_rdiv by one element stays reversed": (
        "broadcast_rdiv", [f32([[3, 4, 6]]), f32([12]), [0]], f32([[4, 3, 2]])),
    "broadcast_div of integers is true division": (
        "broadcast_div", [np.int8([1, -1, 0, 3]), np.int8([0, 0, 0, 2])],
        np.array([inf, -inf, nan, 1.5])),
    "broadcast_div of integers by a number beyond their dtype": (
        "broadcast_div", [np.uint8([250]), 1000], np.array([0.25])),
    "complex division does not overflow early": (
        "broadcast_div", [np.array([2.0**1000 * (1 + 1j)]), np.array([2.0**1000 * (1 + 1j)])],
        np.array([1 + 0j])),
    "a complex number keeps float32's precision": (
        "broadcast_add", [f32([1]), 2j], np.complex64([1 + 2j])),
    "baddbmm with beta 0 ignores NaN": (
        "baddbmm", [f32([[[nan]]]), f32([[[2, 3]]]), f32([[[4], [5]]]), 0], f32([[[23]]])),
    "baddbmm with inner size 0 keeps x": (
        "baddbmm", [f32([[[4, 6]]]), zeros(1, 1, 0), zeros(1, 0, 2), 0.5], f32([[[2, 3]]])),
    "addbmm applies beta once": (
        "addbmm", [f32(10), f32([[[2]], [[3]]]), f32([[[4]], [[5]]]), 2], f32([[43]])),
    "addmm of integers with a real alpha": (
        "addmm", [i64([[1]]), i64([[3]]), i64([[1]]), 1, 0.5], np.array([[2.5]])),
    "mm keeps its rank": ("mm", [f32([[1, 2]]), f32([[3], [4]])], f32([[11]])),
    "mm of integers is exact": ("mm", [i64([[2**53, 1]]), i64([[1], [1]])], i64([[2**53 + 1]])),
    "mv sums bfloat16 in float32": (
        "mv", [np.ones((1, 1024), ml_dtypes.bfloat16), np.ones(1024, ml_dtypes.bfloat16)],
        np.array([1024], ml_dtypes.bfloat16)),
    "cross of a 3 by 3 uses the last axis": (
        "cross", [f32([[1, 0, 0]] * 3), f32([[0, 2, 0]] * 3)], f32([[0, 0, 2]] * 3)),
    "diag past the edge": ("diag", [f32([[1, 2, 3], [4, 5, 6]]), 5], zeros(0)),
    "diag at the lowest offset": ("diag", [zeros(2, 3), -(2**63)], zeros(0)),
    "nonzero at rank 0": ("nonzero", [f32(4)], zeros(1, 0, dtype=np.int64)),
    "nonzero of NaN and -0.0": ("nonzero", [f32([-0.0, nan, 1e-45])], i64([[1], [2]])),
    "dynamic_stitch with a gap and a repeat": (
        "dynamic_stitch", [[i64([2, 0]), i64([2])], [f32([5, 6]), f32([8])]], f32([6, 0, 8])),
    "dynamic_partition with an unused id": (
        "dynamic_partition", [f32([[1, 2], [3, 4], [5, 6]]), i64([2, 0, 2]), 3],
        [f32([[3, 4]]), zeros(0, 2), f32([[1, 2], [5, 6]])]),
    "sparse_minimum keeps zeros stored": (
        "sparse_minimum", [coo([5], [(1, 0)]), coo([5], [(3, 2)])], coo([5], [(1, 0), (3, 0)])),
    "sparse_maximum turns a lone negative into a stored zero": (
        "sparse_maximum", [coo([3], [(0, 4), (2, -1)]), coo([3], [(1, 6)])],
        coo([3], [(0, 4), (1, 6), (2, 0)])),
    "sparse_add applies its threshold to every entry": (
        "sparse_add", [coo([4], [(0, 0.25), (1, 2), (2, 1)]), coo([4], [(1, -2)]), 1],
        coo([4], [(2, 1)])),
    "sparse_add knows the lowest integer's magnitude": (
        "sparse_add", [coo([2], [(0, -128)], np.int8), coo([2], [], np.int8), 100],
        coo([2], [(0, -128)], np.int8)),
    "sparse_reorder with a dense size beyond int64": (
        "sparse_reorder", [coo([BIG, BIG], [(BIG // 2, 1, 1), (0, 7, 2)])],
        coo([BIG, BIG], [(0, 7, 2), (BIG // 2, 1, 1)])),
    "sparse_concat shifts past an empty operand": (
        "sparse_concat", [[coo([2, 3], []), coo([2, 2], [(1, 0, 7)])], 1],
        coo([2, 5], [(1, 3, 7)])),
    "sparse_concat sums repeats": (
        "sparse_concat", [[coo([4], [(1, 1), (1, 2), (0, 5)])] * 2, 0],
        coo([8], [(0, 5), (1, 3), (4, 5), (5, 3)])),
    "sparse_reduce_sum of no entries": ("sparse_reduce_sum", [coo([2, 3], []), [0]], zeros(3)),
    "sparse_fill_empty_rows takes a stored zero as an entry": (
        "sparse_fill_empty_rows", [coo([3, 2], [(1, 1, 0)]), 9],
        [coo([3, 2], [(0, 0, 9), (1, 1, 0), (2, 0, 9)]), np.array([True, False, True])]),
    "sparse_merge with ids out of order": (
        "sparse_merge",
        [coo([2, 2], [(0, 0, 4), (0, 1, 1), (1, 0, 0)], np.int64),
         coo([2, 2], [(0, 0, 7), (0, 1, 8), (1, 0, 9)]), 6],
        coo([2, 6], [(0, 1, 8), (0, 4, 7), (1, 0, 9)])),
    "sparse_reset_shape finds the tight box": (
        "sparse_reset_shape", [coo([9, 9], [(1, 3, 5)])], coo([2, 4], [(1, 3, 5)])),
    "sparse_dense_matmul leaves NaN in an untouched row": (
        "sparse_dense_matmul", [coo([2, 2], [(0, 1, 2)]), f32([[nan, nan], [3, 4]])],
        f32([[6, 8], [0, 0]])),
}  # fmt: skip

ONE = coo([2, 2], [(0, 1, 1)])
ID = coo([2, 2], [(0, 1, 1)], np.int64)

# What each shows: (op, arguments). All are INVALID_ARGUMENT.
REFUSALS = {
    "flip with a repeated axis": ("flip", [zeros(2, 2), [1, -1]]),
    "flip with an axis out of range": ("flip", [zeros(2), [-2]]),
    "flip at rank 33": ("flip", [zeros(*[1] * 33)]),
    "histc with no bins": ("histc", [zeros(2), 0]),
    "histc with min above max": ("histc", [zeros(2), 2, 3, 1]),
    "histc with an infinite edge": ("histc", [zeros(2), 2, 0, inf]),
    "histc with a NaN edge": ("histc", [zeros(2), 2, nan, 1]),
    "histc over infinite data": ("histc", [f32([0, inf])]),
    "histc over data whose range is NaN": ("histc", [f32([0, nan])]),
    "histc of complex numbers": ("histc", [zeros(2, dtype=np.complex64)]),
    "bincount of a negative value": ("bincount", [i64([1, -1])]),
    "bincount of floats": ("bincount", [f32([1])]),
    "bincount of a matrix": ("bincount", [i64([[1]])]),
    "bincount with too few weights": ("bincount", [i64([1, 1]), f32([1])]),
    "bincount with a negative minlength": ("bincount", [i64([1]), None, -1]),
    "meshgrid of a matrix": ("meshgrid", [[zeros(2, 2)]]),
    "meshgrid with an unknown order": ("meshgrid", [[zeros(2)], "yx"]),
    "scatter with src of another dtype": ("scatter", [zeros(2), 0, i64([1]), i64([3])]),
    "scatter with an index larger than src": ("scatter", [zeros(2), 0, i64([0, 1]), zeros(1)]),
    "scatter with an index wider than x": ("scatter", [zeros(2, 1), 0, i64([[0, 0]]), 1]),
    "scatter with an index of another rank": ("scatter", [zeros(2, 2), 0, i64([0]), 1]),
    "scatter of a fraction into integers": ("scatter", [i64([0]), 0, i64([0]), 0.5]),
    "gather with a float index": ("gather", [zeros(2), 0, f32([0])]),
    "gather with a bool index": ("gather", [zeros(2), 0, np.array([True])]),
    "gather from an empty axis": ("gather", [zeros(0), 0, i64([0])]),
    "broadcast with a y that does not fit": ("broadcast_add", [CUBE, f32([[1, 2], [3, 4]]), [1]]),
    "broadcast with a repeated axis": ("broadcast_add", [zeros(2, 2), zeros(2, 2), [0, 0]]),
    "broadcast of a number beyond the dtype": ("broadcast_add", [np.int8([1]), 300]),
    "dynamic_partition with an id out of range": (
        "dynamic_partition", [f32([1, 2]), i64([0, 2]), 2]),
    "dynamic_partition with a bad id on empty rows": (
        "dynamic_partition", [zeros(1, 0), i64([2]), 2]),
    "dynamic_partition with ids that are no prefix": (
        "dynamic_partition", [zeros(2, 3), i64([0, 0, 0]), 1]),
    "dynamic_stitch with a negative index": ("dynamic_stitch", [[i64([-1])], [zeros(1)]]),
    "dynamic_stitch with two tails": (
        "dynamic_stitch", [[i64([0]), i64([1])], [zeros(1, 2), zeros(1, 3)]]),
    "dynamic_stitch with lists of two lengths": ("dynamic_stitch", [[i64([0])], []]),
    "mm with inner sizes that differ": ("mm", [zeros(2, 3), zeros(2, 3)]),
    "mm of a vector": ("mm", [zeros(2, 3), zeros(3)]),
    "mv of a matrix": ("mv", [zeros(2, 3), zeros(3, 1)]),
    "bmm does not broadcast": ("bmm", [zeros(1, 2, 2), zeros(3, 2, 2)]),
    "addmm broadcasts only x": ("addmm", [zeros(2, 2), zeros(1, 2), zeros(2, 2)]),
    "addmm checks x even with beta 0": ("addmm", [zeros(3), zeros(2, 2), zeros(2, 2), 0]),
    "cross of 2-vectors": ("cross", [zeros(2), zeros(2)]),
    "diag at rank 3": ("diag", [CUBE]),
    "sparse_add with a dense operand of another shape": (
        "sparse_add", [coo([3, 2], [(2, 1, 5)]), f32([[1, 1]])]),
    "sparse_maximum with shapes that differ": ("sparse_maximum", [ONE, coo([2, 3], [])]),
    "sparse_minimum of complex numbers": ("sparse_minimum", [ONE, coo([2, 2], [], np.complex64)]),
    "sparse_concat with other axes that differ": ("sparse_concat", [[ONE, coo([3, 2], [])], 1]),
    "sparse_concat past int64": ("sparse_concat", [[coo([2**62], [])] * 2, 0]),
    "sparse_fill_empty_rows with no columns": ("sparse_fill_empty_rows", [coo([2, 0], []), 1]),
    "sparse_merge with an id out of range": ("sparse_merge", [ID, ONE, 1]),
    "sparse_merge with other coordinates": ("sparse_merge", [ID, coo([2, 2], [(1, 1, 1)]), 5]),
    "sparse_merge with a repeated coordinate": (
        "sparse_merge", [coo([2], [(0, 1), (0, 1)], np.int64), coo([2], [(0, 1), (0, 1)]), 5]),
    "sparse_reset_shape to a smaller size": ("sparse_reset_shape", [ONE, [1, 2]]),
    "sparse_dense_matmul with inner sizes that differ": ("sparse_dense_matmul", [ONE, zeros(3, 1)]),
    "a coordinate past the shape": ("to_dense", [coo([2], [(2, 1)])]),
    "a negative coordinate": ("sparse_reorder", [coo([2], [(-1, 1)])]),
    "row offsets that fall": ("to_dense", [tensord.Sparse.csr([0, 2, 1], [0], [1.0], [2, 2])]),
    "row offsets that end early": ("to_dense", [tensord.Sparse.csr([0, 0], [0], [1.0], [1, 2])]),
    "CSR at rank 3": ("to_sparse", [CUBE, "csr"]),
}  # fmt: skip


@pytest.mark.parametrize("name", ANSWERS)
def test_answer(client, name):
    op, arguments, expected = ANSWERS[name]
    assert_same(getattr(client, op)(*arguments), expected, sums=True)


@pytest.mark.parametrize("name", REFUSALS)
def test_refusal(client, name):
    op, arguments = REFUSALS[name]
    with pytest.raises(tensord.Error) as caught:
        getattr(client, op)(*arguments)
    assert type(caught.value) is tensord.Error, "the server must be the one that refuses"
    assert caught.value.code == grpc.StatusCode.INVALID_ARGUMENT
    assert str(caught.value).startswith(op.title().replace("_", ""))


@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        ("bincount", [i64([2**45])]),
        ("histc", [zeros(1), 2**45]),
        ("dynamic_stitch", [[i64([2**45])], [zeros(1)]]),
        ("diag", [zeros(1), 2**23]),
        ("mm", [zeros(2**23, 0), zeros(0, 2**23)]),
        ("to_dense", [coo([2**23, 2**23], [])]),
        ("sparse_fill_empty_rows", [coo([2**45, 1], []), 1]),
        ("to_sparse", [coo([2**45, 1], []), "csr"]),
    ],
)
def test_a_result_that_can_never_fit_is_refused(client, op, arguments):
    with pytest.raises(tensord.Error) as caught:
        getattr(client, op)(*arguments)
    assert (caught.value.code, caught.value.reason) == (
        grpc.StatusCode.RESOURCE_EXHAUSTED,
        "TOO_LARGE",
    )
