"""Records of the counting, indexing and data flow ops."""

import math

import numpy as np
import torch
from drawing import ALL_DTYPES, FLOATS, INTEGERS, NUMBERS, REALS
from record import Record, promote, widen

T = torch.from_numpy


def flip_arguments(d):
    rank = d.rank()
    return {"x": d.dense(d.shape(rank), summed=False), "axes": d.axes(rank)}


def flip(x, axes):
    return np.asarray(np.flip(x, None if axes is None else tuple(axes)))


def flip_peer(x, axes):
    return torch.flip(T(x), list(range(x.ndim)) if axes is None else axes)


def histc_arguments(d):
    x = d.dense(d.shape(d.rank()), summed=d.chance(0.5))
    low, high = d.pick([(0, 0), (0, 0), (2, 2), (-4, 4), (-0.3, 2.9), (0, 41), (-1e9, 3e9)])
    if low == high and x.dtype in FLOATS:
        x[~(np.abs(x.astype(np.float64)) < 1e30)] = 1  # The data's range must be finite.
    return {
        "x": x,
        "bins": d.pick([1, 2, 7, 8, 41, 100, 256, 5000, 70000]),
        "min": low,
        "max": high,
    }


def histc(x, bins, min, max):
    values = x.astype(np.float64).ravel()
    if min == max and values.size:
        min, max = values.min(), values.max()
    if min == max:
        min, max = min - 1, max + 1
    values = values[(values >= min) & (values <= max)]
    # Past 2^53, widening by 1 changes nothing and the formula divides 0 by 0.
    if min == max:
        return None
    positions = np.floor((values - min) * bins / (max - min)).astype(np.int64)
    return np.bincount(np.minimum(positions, bins - 1), minlength=bins)


def histc_peer(x, bins, min, max):
    # With these edges no rounding can tell the two formulas apart.
    if (min, max) == (-4, 4) or bins == 1:
        return torch.histc(T(x), bins, min, max).long()
    return None


def bincount_arguments(d):
    shape = d.shape(1)
    x = d.index(shape, d.pick([1, 5, 100, 1024, 70000]))
    weights = None if d.dtype in INTEGERS and d.chance(0.5) else d.dense(shape)
    if weights is not None and d.dtype in INTEGERS:
        weights = weights % 100
    return {"x": x, "weights": weights, "minlength": d.pick([0, 0, 3, 2000])}


def bincount(x, weights, minlength):
    if weights is None:
        return np.bincount(x.astype(np.int64), minlength=minlength)
    sums = np.bincount(x.astype(np.int64), weights.astype(np.float64), minlength)
    return sums.astype(np.float32 if weights.dtype == np.float32 else np.float64)


def bincount_peer(x, weights, minlength):
    return torch.bincount(T(x.astype(np.int64)), T(weights), minlength) if x.size else None


def meshgrid_arguments(d):
    sizes = d.shape(d.int(1, 4))
    tensors = [d.dense((n,), other=d.chance(0.5), summed=False) for n in sizes]
    tensors = [t.reshape(()) if t.size == 1 and d.chance(0.5) else t for t in tensors]
    return {"tensors": tensors, "indexing": d.pick(["ij", "xy"])}


def meshgrid(tensors, indexing):
    return list(np.meshgrid(*tensors, indexing=indexing))


def meshgrid_peer(tensors, indexing):
    return list(torch.meshgrid(*map(T, tensors), indexing=indexing))


def _addressing(d):
    """The shape of x, an axis, and an index into it."""
    index_shape = d.shape(d.rank(1))
    axis = d.axis(len(index_shape))
    slack = d.pick([0, 0, 2])
    shape = [n + d.int(0, slack) for n in index_shape]
    shape[axis] = d.pick([1, 3, index_shape[axis] // 8 + 1, 2 * index_shape[axis] + 1])
    if math.prod(index_shape) == 0 and d.chance(0.3):
        shape[axis] = 0
    return tuple(shape), axis, d.index(index_shape, shape[axis])


def _flat_targets(shape, axis, index):
    coordinates = list(np.indices(index.shape))
    coordinates[axis] = index.astype(np.int64)
    if index.size == 0:
        return np.zeros(0, np.int64)
    return np.ravel_multi_index(coordinates, shape).ravel()


def _flat_source(x, index, src):
    if not isinstance(src, np.ndarray):
        return np.full(index.size, src, x.dtype)
    return src[tuple(slice(n) for n in index.shape)].ravel()


def _last_writes(targets):
    """For each distinct target, the position of its last occurrence."""
    _, from_end = np.unique(targets[::-1], return_index=True)
    return len(targets) - 1 - from_end


def scatter_arguments(d, summed=False):
    shape, axis, index = _addressing(d)
    slack = d.pick([0, 0, 2])
    src = d.dense([n + d.int(0, slack) for n in index.shape], summed=summed)
    src = d.scalar(d.dtype) if d.chance(0.2) else src
    return {"x": d.dense(shape, summed=summed), "axis": axis, "index": index, "src": src}


def scatter(x, axis, index, src):
    targets, result = _flat_targets(x.shape, axis, index), x.flatten()
    last = _last_writes(targets)
    result[targets[last]] = _flat_source(x, index, src)[last]
    return result.reshape(x.shape)


def scatter_peer(x, axis, index, src):
    # PyTorch does not say which of several writes wins.
    if len(np.unique(_flat_targets(x.shape, axis, index))) < index.size and np.ndim(src):
        return None
    return T(x).scatter(axis, T(index.astype(np.int64)), T(src) if np.ndim(src) else src)


def scatter_add(x, axis, index, src):
    result = widen(x, x.dtype).flatten()
    terms = widen(_flat_source(x, index, src), x.dtype)
    np.add.at(result, _flat_targets(x.shape, axis, index), terms)
    return result.reshape(x.shape).astype(x.dtype)


def scatter_add_peer(x, axis, index, src):
    src = src if np.ndim(src) else np.full(index.shape, src, x.dtype)
    return T(x).scatter_add(axis, T(index.astype(np.int64)), T(src))


def gather_arguments(d):
    shape, axis, index = _addressing(d)
    return {"x": d.dense(shape, summed=False), "axis": axis, "index": index}


def gather(x, axis, index):
    return x.ravel()[_flat_targets(x.shape, axis, index)].reshape(index.shape)


def gather_peer(x, axis, index):
    return T(x).gather(axis, T(index.astype(np.int64)))


def partition_arguments(d):
    shape = d.shape(d.rank())
    count = d.pick([1, 2, 3, 8, 8, 17, 300 if d.size else 5])
    return {
        "data": d.dense(shape, summed=False),
        "partitions": d.index(shape[: d.int(0, len(shape))], count),
        "num_partitions": count,
    }


def dynamic_partition(data, partitions, num_partitions):
    return [data[partitions.astype(np.int64) == i] for i in range(num_partitions)]


def stitch_arguments(d):
    count, tail_rank = d.int(1, 4), d.int(0, 2)
    rows, *tail = d.shape(1 + tail_rank)
    shapes = [d.shape(d.int(0, 2)) if not d.size else (d.int(0, rows),) for _ in range(count)]
    limit = d.pick([rows // 2 + 1, 2 * rows + 1])
    indices = [d.index(shape, limit) for shape in shapes]
    if d.chance(0.4):  # The inverse of a partition.
        ids = d.positions((rows,), count)
        indices = [d.narrow(np.flatnonzero(ids == i)) for i in range(count)]
    data = [d.dense((*i.shape, *tail), d.chance(0.5), summed=False) for i in indices]
    return {"indices": indices, "data": data}


def dynamic_stitch(indices, data):
    dtype, tail = promote(*data), data[0].shape[indices[0].ndim :]
    targets = np.concatenate([index.astype(np.int64).ravel() for index in indices])
    rows = np.concatenate(
        [widen(x, dtype).reshape(index.size, *tail) for index, x in zip(indices, data, strict=True)]
    )
    result = np.zeros((targets.max(initial=-1) + 1, *tail), dtype)
    last = _last_writes(targets)
    result[targets[last]] = rows[last].astype(dtype)
    return result


def diag_arguments(d):
    shape = d.shape(2) if d.chance(0.5) else d.shape(1, math.isqrt(d.size))
    reach = max(shape) + 2 if len(shape) == 2 else 3
    return {"x": d.dense(shape, summed=False), "diagonal": d.pick([0, 1, -1, d.int(-reach, reach)])}


def nonzero_arguments(d):
    x = d.dense(d.shape(d.rank()), summed=d.chance(0.5))
    x[d.rng.random(x.shape) < d.pick([0, 0.5, 0.5, 0.99, 1])] = 0
    return {"x": x}


def nonzero(x):
    return np.argwhere(widen(x, x.dtype) != 0)


RECORDS = {
    "flip": Record(flip_arguments, flip, ALL_DTYPES, flip_peer),
    "histc": Record(histc_arguments, histc, REALS, histc_peer),
    "bincount": Record(bincount_arguments, bincount, REALS, bincount_peer, sums=True),
    "meshgrid": Record(meshgrid_arguments, meshgrid, ALL_DTYPES, meshgrid_peer, promotes=True),
    "scatter": Record(scatter_arguments, scatter, ALL_DTYPES, scatter_peer),
    "scatter_add": Record(
        lambda d: scatter_arguments(d, summed=True),
        scatter_add,
        NUMBERS,
        scatter_add_peer,
        sums=True,
    ),
    "gather": Record(gather_arguments, gather, ALL_DTYPES, gather_peer),
    "dynamic_partition": Record(partition_arguments, dynamic_partition, ALL_DTYPES),
    "dynamic_stitch": Record(stitch_arguments, dynamic_stitch, ALL_DTYPES, promotes=True),
    "diag": Record(
        diag_arguments,
        lambda x, diagonal: np.diag(x, diagonal),
        ALL_DTYPES,
        lambda x, diagonal: torch.diag(T(x), diagonal),
    ),
    "nonzero": Record(nonzero_arguments, nonzero, ALL_DTYPES, lambda x: torch.nonzero(T(x))),
}
