"""Records of the broadcast ops and the dense products."""

import functools

import numpy as np
import torch
from drawing import ALL_DTYPES, BFLOAT16, BOOL, COMPLEXES, FLOATS, INTEGERS, NUMBERS
from record import Record, promote, widen
from records_sparse import RECORDS as SPARSE_RECORDS


def _listed(axes, rank):
    return list(range(rank)) if axes is None else [axis % rank for axis in axes]


def broadcast_arguments(d):
    shape = d.shape(d.rank())
    axes = d.axes(len(shape))
    listed = _listed(axes, len(shape))
    sizes = [shape[axis] for axis in listed]
    readings = [sizes, sizes, [n if axis in listed else 1 for axis, n in enumerate(shape)]]
    if len(listed) == 1:
        readings += [[1, *sizes], [*sizes, 1]]
    # Libraries differ on complex arithmetic that overflows.
    tame = d.dtype in COMPLEXES or d.other_dtype in COMPLEXES
    y = d.dense(d.pick(readings), other=True, summed=tame)
    if d.chance(0.15):
        y = d.pick([2, 0.1, -1.5, 1 + 2j] if tame else [2, 0, 0.1, -1.5])
    return {"x": d.dense(shape, summed=tame), "y": y, "axes": axes}


def _spread(y, shape, axes):
    """`y` in the shape of x."""
    listed = _listed(axes, len(shape))
    if y.shape == tuple(shape[axis] for axis in listed):
        y = y.transpose(np.argsort(listed))
    if y.ndim:
        y = y.reshape([n if axis in listed else 1 for axis, n in enumerate(shape)])
    return np.broadcast_to(y, shape)


def broadcast(function, divides, x, y, axes):
    dtype = promote(x, y)
    if divides and (dtype == BOOL or dtype in INTEGERS):
        dtype = np.dtype(np.float64)
    computed = np.float32 if dtype == BFLOAT16 else dtype
    x, y = (widen(operand, dtype).astype(computed) for operand in (x, y))
    return np.asarray(function(x, _spread(y, x.shape, axes))).astype(dtype)


def _broadcast_record(function, dtypes=NUMBERS, divides=False):
    reference = functools.partial(broadcast, function, divides)
    return Record(broadcast_arguments, reference, dtypes, promotes=True)


# The axes of a, of b and of the product.
_PRODUCTS = {
    "mm": "mk,kn->mn",
    "mv": "mk,k->m",
    "ger": "m,n->mn",
    "bmm": "bmk,bkn->bmn",
    "addmm": "mk,kn->mn",
    "addmv": "mk,k->m",
    "addr": "m,n->mn",
    "baddbmm": "bmk,bkn->bmn",
    "addbmm": "bmk,bkn->mn",
}


def product_arguments(name, d):
    a, b, result = _PRODUCTS[name].replace("->", ",").split(",")
    letters = sorted(set(a + b))
    # A matrix product does far more steps than its operands have elements.
    steps = d.size * (6 if len(letters) > 2 else 1)
    sizes = dict(zip(letters, d.shape(len(letters), steps), strict=True))
    arguments = {
        "a": d.dense([sizes[letter] for letter in a]),
        "b": d.dense([sizes[letter] for letter in b], other=True),
    }
    if "add" not in name:
        return arguments
    shape = [sizes[letter] for letter in result]
    if d.chance(0.5):
        shape = [d.pick([n, n, 1]) for n in shape][d.int(0, len(shape)) :]
    dtype = promote(*arguments.values())
    beta, alpha = d.scalar(dtype), d.scalar(dtype) or 1
    return {"x": d.dense(shape, other=d.chance(0.5)), **arguments, "beta": beta, "alpha": alpha}


def product(name, a, b, x=None, beta=1, alpha=1):
    dtype = promote(a, b) if x is None else promote(x, a, b, beta, alpha)
    result = np.einsum(_PRODUCTS[name], widen(a, dtype), widen(b, dtype))
    if x is not None:
        result = widen(alpha, dtype) * result
        if beta != 0:
            result = result + widen(beta, dtype) * widen(x, dtype)
    return result.astype(dtype)


def product_peer(name, a, b, x=None, **scales):
    if a.size == 0:  # PyTorch's addmv then forgets to broadcast x.
        return None
    operands = [torch.from_numpy(operand) for operand in (x, a, b) if operand is not None]
    return getattr(torch, name)(*operands, **scales)


def _product_record(name):
    arguments, reference, peer = (
        functools.partial(function, name) for function in (product_arguments, product, product_peer)
    )
    return Record(arguments, reference, NUMBERS, peer, promotes=True, sums=True)


def matmul_arguments(d):
    *batch, m, k, n = d.shape(d.int(3, 5), d.size * 6)
    a, b = ([d.pick([size, size, 1]) for size in batch][d.int(0, len(batch)) :] for _ in range(2))
    a, b = [k] if d.chance(0.2) else [*a, m, k], [k] if d.chance(0.2) else [*b, k, n]
    if len(a) == 2 and len(b) <= 2 and d.chance(0.5):
        return {"a": d.sparse(tuple(a)), "b": d.dense(b, other=True)}
    return {"a": d.dense(a), "b": d.dense(b, other=True)}


def matmul(a, b):
    dtype = promote(a, b)
    if isinstance(a, np.ndarray):
        return np.asarray(widen(a, dtype) @ widen(b, dtype)).astype(dtype)
    product = SPARSE_RECORDS["sparse_dense_matmul"].reference(
        a, b[:, None] if b.ndim == 1 else b, False, False
    )
    return product[:, 0] if b.ndim == 1 and product is not None else product


def search_arguments(d):
    rows, depth = d.shape(2)
    depth = min(depth, 200)  # Keeps the sums of int8 squares exact.
    queries = d.rng.integers(-4, 5, d.pick([[depth], [1, depth], [d.int(0, 20), depth]]))
    x = d.rng.integers(-4, 5, (rows, depth)).astype(d.dtype)
    return {
        "x": d.dense((rows, depth)) if d.flavour != "rough" else x,
        "queries": queries.astype(d.pick([np.float32, np.float64, np.int64])),
        "k": d.pick([0, 1, 3, 10, 100, 500]),
        "metric": d.pick(["dot", "l2"]),
        "mask": d.rng.random(rows) < d.pick([0.01, 0.5]) if d.chance(0.3) else None,
    }


def search(x, queries, k, metric, mask):
    rows = np.arange(len(x)) if mask is None else np.flatnonzero(mask)
    x, sign = widen(x, x.dtype).astype(np.float64)[rows], 1 if metric == "l2" else -1
    scores = np.full((*queries.shape[:-1], k), sign * np.inf, np.float32)
    indices = np.full(scores.shape, -1)
    for at in np.ndindex(queries.shape[:-1]):
        found = ((x - queries[at]) ** 2 if metric == "l2" else x * queries[at]).sum(axis=1)
        best = np.argsort(sign * found, kind="stable")[:k]
        scores[at][: len(best)], indices[at][: len(best)] = found[best], rows[best]
    return [scores, indices]


def cross_arguments(d):
    shape = list(d.shape(d.rank(0, 3), d.size // 3))
    axis = d.int(0, len(shape))
    shapes = [shape, [d.pick([n, n, 1]) for n in shape]][:: d.pick([1, -1])]
    a, b = ([*sizes[:axis], 3, *sizes[axis:]] for sizes in shapes)
    return {"a": d.dense(a), "b": d.dense(b, other=True), "axis": axis - len(a) * d.chance(0.5)}


def cross(a, b, axis):
    dtype = promote(a, b)
    return np.cross(widen(a, dtype), widen(b, dtype), axis=axis).astype(dtype)


def cross_peer(a, b, axis):
    return torch.linalg.cross(torch.from_numpy(a), torch.from_numpy(b), dim=axis)


RECORDS = {
    "broadcast_add": _broadcast_record(np.add),
    "broadcast_sub": _broadcast_record(np.subtract),
    "broadcast_mul": _broadcast_record(np.multiply),
    "broadcast_div": _broadcast_record(np.divide, divides=True),
    "broadcast_rsub": _broadcast_record(lambda x, y: y - x),
    "broadcast_rdiv": _broadcast_record(lambda x, y: y / x, divides=True),
    "broadcast_copy": _broadcast_record(lambda x, y: y, ALL_DTYPES),
    **{name: _product_record(name) for name in _PRODUCTS},
    "matmul": Record(matmul_arguments, matmul, NUMBERS, promotes=True, sums=True),
    "search": Record(search_arguments, search, [INTEGERS[0], *FLOATS[:3]], sums=True),
    "cross": Record(cross_arguments, cross, NUMBERS, cross_peer, promotes=True, sums=True),
}
