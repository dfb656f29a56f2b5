"""Records of the sparse ops."""

import functools
import math

import numpy as np
import scipy.sparse
from drawing import ALL_DTYPES, COMPLEXES, NUMBERS, REALS
from record import Record, promote, widen

from tensord import Sparse


def _row_major(indices):
    """The stable order that sorts coordinates."""
    return np.lexsort(indices.T[::-1]) if indices.shape[1] else np.arange(len(indices))


def _distinct(indices):
    """The distinct coordinates in row-major order, and where each of `indices` is among them."""
    order = _row_major(indices)
    first = np.ones(len(indices), bool)
    first[1:] = (indices[order[1:]] != indices[order[:-1]]).any(axis=1)
    places = np.empty(len(indices), np.int64)
    places[order] = np.cumsum(first) - 1
    return indices[order[first]], places


def _summed(indices, values):
    distinct, places = _distinct(indices.astype(np.int64))
    terms = widen(values, values.dtype)
    sums = np.zeros(len(distinct), terms.dtype)
    np.add.at(sums, places, terms)
    return distinct, sums.astype(values.dtype)


def entries(x):
    """The coordinates and values of the canonical form."""
    return _summed(x.indices, x.values)


def result(indices, values, shape, operands=(), layout=None):
    """Sorted entries, in the layout that the operands call for."""
    if layout is None:
        layout = "csr" if len(shape) == 2 and all(x.layout == "csr" for x in operands) else "coo"
    if layout == "coo":
        return Sparse(indices, values, shape)
    offsets = np.searchsorted(indices[:, 0], np.arange(shape[0] + 1))
    return Sparse.csr(offsets, indices[:, 1], values, shape)


def to_dense(x):
    if not isinstance(x, Sparse):
        return x
    indices, values = entries(x)
    dense = np.zeros(math.prod(x.shape), x.dtype)
    strides = [math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]
    dense[indices @ np.array(strides, np.int64)] = values
    return dense.reshape(x.shape)


def one_arguments(d, huge=True):
    return {"x": d.sparse(d.sparse_shape(d.rank(0, 3), huge))}


def pair_arguments(d, huge=True):
    shape = d.sparse_shape(d.pick([d.rank(), 2]), huge)
    a, indices = d.sparse(shape), d.coordinates(shape)
    if d.chance(0.5):  # Large shapes would otherwise never overlap.
        indices = np.concatenate([indices[::2], a.indices[::2].astype(np.int64)])
    return {"a": a, "b": d.store(indices, d.dense((len(indices),), other=True), shape)}


def union(function, a, b, threshold=0):
    dtype, sides = promote(a, b), [entries(a), entries(b)]
    indices, places = _distinct(np.concatenate([side[0] for side in sides]))
    aligned = []
    for (_, values), own_places in zip(sides, np.split(places, [len(sides[0][0])]), strict=True):
        aligned.append(widen(np.zeros(len(indices), dtype), dtype))
        aligned[-1][own_places] = widen(values, dtype)
    values = function(*aligned).astype(dtype)
    kept = ~(np.abs(widen(values, dtype).astype(np.complex128)) < threshold)
    return result(indices[kept], values[kept], a.shape, [a, b])


def add_arguments(d):
    one_dense = d.chance(0.3)
    arguments = pair_arguments(d, huge=not one_dense)
    if one_dense:
        side = d.pick(["a", "b"])
        return {**arguments, side: to_dense(arguments[side])}
    return {**arguments, "threshold": 0 if d.flavour == "rough" else d.pick([0, 0.5, 2, 3.5])}


def sparse_add(a, b, threshold=0):
    if isinstance(a, Sparse) and isinstance(b, Sparse):
        return union(np.add, a, b, threshold)
    dtype = promote(a, b)
    return np.asarray(widen(to_dense(a), dtype) + widen(to_dense(b), dtype)).astype(dtype)


def concat_arguments(d):
    shape = d.sparse_shape(d.pick([d.rank(1), 2]), huge=True)
    axis, expand = d.axis(len(shape)), d.chance(0.4)
    tensors = []
    for _ in range(d.int(1, 6 if d.size < 100_000 else 2)):
        sizes = [n + d.int(0, 2) * expand for n in shape]
        sizes[axis] = d.pick([0, shape[axis], shape[axis], shape[axis] + 3])
        tensors.append(d.sparse(tuple(sizes), other=d.chance(0.5)))
    return {"tensors": tensors, "axis": axis, "expand_other_axes": expand}


def sparse_concat(tensors, axis, expand_other_axes):
    dtype = promote(*tensors)
    shape = [max(sizes) for sizes in zip(*(x.shape for x in tensors), strict=True)]
    shape[axis] = 0
    parts = [entries(x) for x in tensors]
    for x, (indices, _) in zip(tensors, parts, strict=True):
        indices[:, axis] += shape[axis]
        shape[axis] += x.shape[axis]
    indices = np.concatenate([part[0] for part in parts])
    values = np.concatenate([widen(part[1], dtype) for part in parts]).astype(dtype)
    return result(*_summed(indices, values), shape, tensors)


def fill_arguments(d):
    rows, columns = d.sparse_shape(2)
    shape = (rows, d.pick([columns + (rows > 0), 2**50]))
    return {"x": d.sparse(shape), "default_value": d.scalar(d.dtype)}


def sparse_fill_empty_rows(x, default_value):
    indices, values = entries(x)
    empty = np.bincount(indices[:, 0], minlength=x.shape[0]) == 0
    added = np.flatnonzero(empty)[:, None] * np.array([1, 0])
    values = np.concatenate([values, np.full(len(added), default_value, x.dtype)])
    return [result(*_summed(np.concatenate([indices, added]), values), x.shape, [x]), empty]


def merge_arguments(d):
    shape = d.sparse_shape(d.pick([d.rank(1), 2]), huge=True)
    indices, _ = _distinct(d.coordinates(shape))
    vocab_size = d.pick([1000, 2**40] if d.size else [1, 4, 100, 2**40])
    ids = d.narrow(d.rng.integers(0, vocab_size, len(indices)))
    # The same coordinates need not come in the same order.
    first, second = (d.rng.permutation(len(indices)) for _ in range(2))
    second = d.pick([first, second])
    return {
        "ids": d.store(indices[first], ids[first], shape),
        "values": d.store(indices[second], d.dense((len(indices),)), shape),
        "vocab_size": vocab_size,
    }


def sparse_merge(ids, values, vocab_size):
    indices, last = entries(ids)
    indices[:, -1] = last
    merged = _summed(indices, entries(values)[1])
    return result(*merged, (*ids.shape[:-1], vocab_size), [ids, values])


def reduce_arguments(d):
    rank = d.pick([d.rank(), 2])
    axes, shape = d.axes(rank), list(d.sparse_shape(rank))
    if d.chance(0.2):  # An axis that is summed away may have any size.
        for axis in range(rank) if axes is None else axes:
            shape[axis] = 2**50
    return {"x": d.sparse(tuple(shape)), "axes": axes, "keep_dims": d.chance(0.5)}


def sparse_reduce_sum(x, axes, keep_dims):
    gone = list(range(x.ndim)) if axes is None else [axis % x.ndim for axis in axes]
    indices, values = entries(x)
    indices[:, gone] = 0
    shape = [1 if axis in gone else n for axis, n in enumerate(x.shape)]
    sums = to_dense(Sparse(indices, values, shape))
    return sums if keep_dims else sums.squeeze(tuple(gone))


def sparse_reorder(x):
    indices = x.indices.astype(np.int64)
    order = _row_major(indices)
    return result(indices[order], x.values[order], x.shape, [x])


def reset_arguments(d):
    x = d.sparse(d.sparse_shape(d.pick([d.rank(), 2]), huge=True))
    return {"x": x, "shape": None if d.chance(0.5) else [n + d.int(0, 3) for n in x.shape]}


def sparse_reset_shape(x, shape):
    indices, values = entries(x)
    shape = indices.max(axis=0, initial=-1) + 1 if shape is None else shape
    return result(indices, values, shape, [x])


def matmul_arguments(d):
    rows, inner = d.sparse_shape(2)
    columns = d.pick([0, 1, 2, 3, 8, 17, 64, 70])
    columns = min(columns, max(1, 2_000_000 // max(rows, inner, d.size, 1)))
    adjoint_a, adjoint_b = d.chance(0.4), d.chance(0.4)
    return {
        "a": d.sparse((inner, rows) if adjoint_a else (rows, inner)),
        "b": d.dense((columns, inner) if adjoint_b else (inner, columns), other=True),
        "adjoint_a": adjoint_a,
        "adjoint_b": adjoint_b,
    }


def sparse_dense_matmul(a, b, adjoint_a, adjoint_b):
    dtype, (indices, values) = promote(a, b), entries(a)
    values, b = widen(values, dtype), widen(b, dtype)
    conjugate = np.conj if dtype in COMPLEXES else np.asarray
    rows, inner = indices.T[::-1] if adjoint_a else indices.T
    values, b = conjugate(values) if adjoint_a else values, conjugate(b).T if adjoint_b else b
    sums = np.zeros((b.shape[1], a.shape[1 if adjoint_a else 0]), b.dtype)
    for column_sums, column in zip(sums, b.T, strict=True):
        np.add.at(column_sums, rows, values * column[inner])
    return sums.T.astype(dtype)


def to_sparse_arguments(d):
    x = d.sparse(d.sparse_shape(d.pick([d.rank(), 2])))
    layout = d.pick([None, "coo", "csr" if x.ndim == 2 else None])
    return {"x": to_dense(x) if d.chance(0.5) else x, "layout": layout}


def to_sparse(x, layout):
    if isinstance(x, Sparse):
        return result(*entries(x), x.shape, [x], layout)
    stored = widen(x, x.dtype) != 0
    return result(np.argwhere(stored), x[stored], x.shape, layout=layout or "coo")


def in_scipy(function):
    """A peer that applies `function` where every sparse operand is a matrix of ordinary size."""

    def convert(x):
        if isinstance(x, list):
            return [convert(item) for item in x]
        if not isinstance(x, Sparse):
            return x
        if x.ndim != 2 or max(x.shape) > 2**22:
            raise NotImplementedError
        return scipy.sparse.csr_array((x.values, tuple(x.indices.T.astype(np.int64))), x.shape)

    def peer(**arguments):
        try:
            return function(**{name: convert(value) for name, value in arguments.items()})
        except NotImplementedError:
            return None

    return peer


def _concat_peer(tensors, axis, expand_other_axes):
    stack = scipy.sparse.hstack if axis % 2 else scipy.sparse.vstack
    return None if expand_other_axes else stack(tensors)


def _reduce_peer(x, axes, keep_dims):
    return x.sum(axis=axes[0]) if axes and len(axes) == 1 and not keep_dims else None


def _matmul_peer(a, b, adjoint_a, adjoint_b):
    return (a.conj().T if adjoint_a else a) @ (b.conj().T if adjoint_b else b)


def _record(arguments, reference, dtypes, peer=None, promotes=False):
    return Record(arguments, reference, dtypes, peer and in_scipy(peer), promotes, sums=True)


def _extreme_record(name):
    reference = functools.partial(union, getattr(np, name))
    return _record(pair_arguments, reference, REALS, lambda a, b: getattr(a, name)(b), True)


RECORDS = {
    "sparse_minimum": _extreme_record("minimum"),
    "sparse_maximum": _extreme_record("maximum"),
    "sparse_add": _record(
        add_arguments,
        sparse_add,
        NUMBERS,
        lambda a, b, threshold=0: None if threshold else a + b,
        promotes=True,
    ),
    "sparse_concat": _record(concat_arguments, sparse_concat, ALL_DTYPES, _concat_peer, True),
    "sparse_fill_empty_rows": _record(fill_arguments, sparse_fill_empty_rows, ALL_DTYPES),
    "sparse_merge": _record(merge_arguments, sparse_merge, NUMBERS),
    "sparse_reduce_sum": _record(reduce_arguments, sparse_reduce_sum, NUMBERS, _reduce_peer),
    "sparse_reorder": Record(one_arguments, sparse_reorder, ALL_DTYPES),
    "sparse_reset_shape": _record(reset_arguments, sparse_reset_shape, ALL_DTYPES),
    "sparse_dense_matmul": _record(
        matmul_arguments, sparse_dense_matmul, NUMBERS, _matmul_peer, promotes=True
    ),
    "to_dense": _record(
        lambda d: one_arguments(d, huge=False), to_dense, ALL_DTYPES, lambda x: x.toarray()
    ),
    "to_sparse": _record(to_sparse_arguments, to_sparse, ALL_DTYPES),
}
