"""The ops in TensorFlow, run eagerly."""

import numpy as np
import tensorflow as tf
from tensorflow.python.ops.linalg.sparse.sparse_csr_matrix_ops import CSRSparseMatrix, matmul

from ..operands import Rows, Sparse
from .elementwise import add_elementwise
from .idioms import Ops, prepared, spanning

OPS = Ops()

load = tf.constant


def unload(result):
    if isinstance(result, tf.SparseTensor):
        shape = tuple(result.dense_shape.numpy().tolist())
        return Sparse(shape, result.indices.numpy(), result.values.numpy())
    return result.numpy()


def _coo(x):
    return tf.SparseTensor(x.indices, x.values, x.shape)


def _ordered(x):
    entries = _coo(x)
    return prepared(x, lambda: tf.sparse.reorder(entries))


def _slice_ids(x, index):
    """The index as a vector of slices of `x`, or None where it names single elements."""
    if isinstance(index, Rows):
        return index.ids
    return index if x.ndim == 1 else None


@OPS
def flip(x, axes=None):
    yield "reverse", lambda: tf.reverse(x, axes or list(range(x.ndim)))


@OPS
def histc(x, bins, min=0, max=0):
    def histogram():
        ends = [tf.reduce_min(x), tf.reduce_max(x)] if min == max else [min, max]
        return tf.histogram_fixed_width(x, tf.cast(ends, x.dtype), bins)

    yield "histogram_fixed_width", histogram


@OPS
def bincount(x, weights=None):
    x = x if x.dtype == tf.int64 else tf.cast(x, tf.int32)
    weights = tf.zeros([0], tf.int64) if weights is None else weights

    def count():
        return tf.raw_ops.DenseBincount(input=x, size=tf.reduce_max(x) + 1, weights=weights)

    yield "DenseBincount", count


@OPS
def meshgrid(tensors, indexing="ij"):
    if len(tensors) > 1:  # or nothing is copied
        yield "meshgrid", lambda: tf.meshgrid(*tensors, indexing=indexing)


@OPS
def scatter_add(x, axis, index, src, in_place=False):
    ids = _slice_ids(x, index)
    if ids is None:
        return
    if in_place:
        variable, update = tf.Variable(x), tf.IndexedSlices(src, ids)
        yield "Variable.scatter_add", lambda: variable.scatter_add(update)
    else:
        column = ids[:, None]
        yield "unsorted_segment_sum", lambda: x + tf.math.unsorted_segment_sum(src, ids, len(x))
        yield "tensor_scatter_nd_add", lambda: tf.tensor_scatter_nd_add(x, column, src)


@OPS
def gather(x, axis, index):
    ids = _slice_ids(x, index)
    if ids is not None:
        yield "gather", lambda: tf.gather(x, ids)
    elif axis == x.ndim - 1:
        yield "gather", lambda: tf.gather(x, index, batch_dims=axis)


@OPS.add_broadcasts
def _broadcast(function, x, y, axes=None, in_place=False):
    order, shape = spanning(x, axes)
    if in_place:
        variable = tf.Variable(x)
        yield "assign_add", lambda: variable.assign_add(y)
    elif order != sorted(order):  # there are no strided views, so this is part of the work
        yield "transpose, operator", lambda: function(x, tf.reshape(tf.transpose(y, order), shape))
    elif x.dtype != y.dtype:
        yield "cast, operator", lambda: function(tf.cast(x, y.dtype), tf.reshape(y, shape))
    else:
        lined_up = tf.reshape(y, shape)
        yield "operator", lambda: function(x, lined_up)


@OPS
def broadcast_copy(x, y, axes=None):
    y = tf.reshape(y, spanning(x, axes)[1])
    if y.shape != x.shape:  # or nothing is copied
        yield "broadcast_to", lambda: tf.broadcast_to(y, x.shape)


@OPS
def dynamic_partition(data, partitions, num_partitions):
    partitions = tf.cast(partitions, tf.int32)
    yield "dynamic_partition", lambda: tf.dynamic_partition(data, partitions, num_partitions)


@OPS
def dynamic_stitch(indices, data):
    yield "dynamic_stitch", lambda: tf.dynamic_stitch(indices, data)
    yield "parallel", lambda: tf.raw_ops.ParallelDynamicStitch(indices=indices, data=data)


def _product(name, product):
    def idioms(a, b, x=None, beta=1, alpha=1):
        def scaled(value, scale):
            return value if scale == 1 else value * scale

        if x is None:
            yield name, lambda: product(a, b)
        else:
            yield name, lambda: scaled(x, beta) + scaled(product(a, b), alpha)

    return idioms


OPS.update(
    dict.fromkeys(("mm", "bmm", "matmul", "addmm", "baddbmm"), _product("matmul", tf.matmul))
)
OPS.update(dict.fromkeys(("mv", "addmv"), _product("matvec", tf.linalg.matvec)))
OPS.update(dict.fromkeys(("ger", "addr"), _product("multiply", lambda a, b: a[:, None] * b)))
OPS.update(addbmm=_product("einsum", lambda a, b: tf.einsum("bij,bjk->ik", a, b)))


@OPS
def cross(a, b, axis=-1):
    if axis == -1:
        yield "cross", lambda: tf.linalg.cross(a, b)


@OPS
def diag(x, diagonal=0):
    function = tf.linalg.diag if x.ndim == 1 else tf.linalg.diag_part
    yield function.__name__, lambda: function(x, k=diagonal)


@OPS
def nonzero(x):
    yield "where", lambda: tf.where(x)


def _union(function):
    def idioms(a, b):
        left = _ordered(a)
        right = _ordered(b) if isinstance(b, Sparse) else lambda: b
        yield function.__name__, lambda: function(left(), right())

    return idioms


OPS.update(
    sparse_minimum=_union(tf.sparse.minimum),
    sparse_maximum=_union(tf.sparse.maximum),
    sparse_add=_union(tf.sparse.add),
)


@OPS
def sparse_concat(tensors, axis):
    parts = [_coo(x) for x in tensors]
    yield "concat", lambda: tf.sparse.concat(axis, parts)


@OPS
def sparse_fill_empty_rows(x, default_value):
    source = _ordered(x)
    yield "fill_empty_rows", lambda: tf.sparse.fill_empty_rows(source(), default_value)


@OPS
def sparse_reduce_sum(x, axes):
    source, kept = _coo(x), 1 - axes[0]
    ids = load(np.ascontiguousarray(x.indices[:, kept]))
    yield "reduce_sum", lambda: tf.sparse.reduce_sum(source, axes)
    yield "segment sum", lambda: tf.math.unsorted_segment_sum(source.values, ids, x.shape[kept])


@OPS
def sparse_reorder(x):
    yield "reorder", _ordered(x)


@OPS
def sparse_reset_shape(x):
    source = _ordered(x)
    yield "reset_shape", lambda: tf.sparse.reset_shape(source())


@OPS
def sparse_dense_matmul(a, b, adjoint_a=False):
    entries, ordered = _coo(a), _ordered(a)
    compressed = prepared(a, lambda: CSRSparseMatrix(ordered()))
    yield "COO", lambda: tf.sparse.sparse_dense_matmul(entries, b, adjoint_a=adjoint_a)
    yield "CSR", lambda: matmul(compressed(), b, adjoint_a=adjoint_a)


@OPS
def to_dense(x):
    source = _coo(x)
    yield "to_dense", lambda: tf.sparse.to_dense(source, validate_indices=False)


@OPS
def to_sparse(x, layout="coo"):
    if not isinstance(x, Sparse):
        yield "from_dense", lambda: tf.sparse.from_dense(x)


add_elementwise(
    OPS,
    tf.math,
    {
        "bitwise_and": tf.bitwise.bitwise_and,
        "bitwise_invert": tf.bitwise.invert,
        "bitwise_or": tf.bitwise.bitwise_or,
        "bitwise_xor": tf.bitwise.bitwise_xor,
        "cast": tf.cast,
        "clip": tf.clip_by_value,
        "floor_divide": tf.math.floordiv,
        "gelu": tf.nn.gelu,
        "isfinite": tf.math.is_finite,
        "isinf": tf.math.is_inf,
        "isnan": tf.math.is_nan,
        "relu": tf.nn.relu,
        "remainder": tf.math.floormod,
        "silu": tf.nn.silu,
        "where": tf.where,
    },
)
# Of a real tensor, these give the operand itself.
del OPS["conj"], OPS["real"]
