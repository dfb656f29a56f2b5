"""The ops in NumPy and SciPy."""

import numpy as np
import scipy.sparse
import scipy.special

from ..operands import Rows, Sparse
from .elementwise import add_elementwise
from .idioms import Ops, prepared, spanning, target

OPS = Ops()


def load(array):
    return array


def unload(result):
    if not scipy.sparse.issparse(result):
        return np.asarray(result)
    entries = result.tocoo()
    return Sparse(entries.shape, np.stack(entries.coords, axis=1), entries.data)


def _coo(x):
    coordinates = tuple(column.astype(np.int32) for column in x.indices.T)
    return scipy.sparse.coo_array((x.values, coordinates), shape=x.shape)


def _csr(x):
    return prepared(x, _coo(x).tocsr)


def _addressed(index, axis):
    """The subscript that reaches what `index` names along `axis`."""
    if isinstance(index, Rows):
        return index.ids
    subscript = list(np.indices(index.shape, sparse=True))
    subscript[axis] = index
    return tuple(subscript)


def _lined_up(x, y, axes):
    order, shape = spanning(x, axes)
    return y.transpose(order).reshape(shape)


@OPS
def flip(x, axes=None):
    yield "flip.copy", lambda: np.flip(x, axes).copy()


@OPS
def histc(x, bins, min=0, max=0):
    yield "histogram", lambda: np.histogram(x, bins, None if min == max else (min, max))[0]


@OPS
def bincount(x, weights=None):
    yield "bincount", lambda: np.bincount(x, weights)


@OPS
def meshgrid(tensors, indexing="ij"):
    yield "meshgrid", lambda: np.meshgrid(*tensors, indexing=indexing)


@OPS
def scatter(x, axis, index, src, in_place=False):
    start, subscript = target(x, np.copy, in_place), _addressed(index, axis)

    def assign():
        result = start()
        result[subscript] = src
        return result

    yield "x[index] = src", assign


@OPS
def scatter_add(x, axis, index, src, in_place=False):
    start, subscript = target(x, np.copy, in_place), _addressed(index, axis)

    def add_at():
        result = start()
        np.add.at(result, subscript, src)
        return result

    def selection_product():
        count = len(index.ids)
        parts = (np.ones(count, x.dtype), index.ids, np.arange(count + 1))
        return x + scipy.sparse.csc_array(parts, shape=(len(x), count)) @ src

    yield "add.at", add_at
    if x.ndim == 1 and not in_place:
        yield "bincount", lambda: x + np.bincount(index, src, len(x))
    if isinstance(index, Rows) and not in_place:
        yield "CSC @ src", selection_product


@OPS
def gather(x, axis, index):
    if isinstance(index, Rows) or x.ndim == 1:
        ids = index.ids if isinstance(index, Rows) else index
        yield "take", lambda: x.take(ids, axis)
    else:
        yield "take_along_axis", lambda: np.take_along_axis(x, index, axis)


@OPS.add_broadcasts
def _broadcast(function, x, y, axes=None, in_place=False):
    y = _lined_up(x, y, axes)
    if in_place:
        yield "+=", lambda: np.add(x, y, out=x)
    else:
        yield "operator", lambda: function(x, y)


@OPS
def broadcast_copy(x, y, axes=None):
    y = _lined_up(x, y, axes)
    yield "broadcast_to.copy", lambda: np.broadcast_to(y, x.shape).copy()


@OPS
def dynamic_partition(data, partitions, num_partitions):
    def radix_sort():
        order = np.argsort(partitions.astype(np.min_scalar_type(num_partitions - 1)), kind="stable")
        ends = np.bincount(partitions, minlength=num_partitions).cumsum()
        return np.split(data.take(order, 0), ends[:-1])

    yield "argsort", radix_sort
    if num_partitions <= 8:
        yield "compress", lambda: [data.compress(partitions == p, 0) for p in range(num_partitions)]


@OPS
def dynamic_stitch(indices, data):
    def assign():
        rows = max(index.max() for index in indices) + 1
        result = np.zeros((rows, *data[0].shape[1:]), data[0].dtype)
        for index, part in zip(indices, data, strict=True):
            result[index] = part
        return result

    yield "x[index] = data", assign


def _matmul(a, b):
    if a.dtype == np.float16:
        yield "@ in float32", lambda: (a.astype("f") @ b.astype("f")).astype(a.dtype)
    else:
        yield "@", lambda: a @ b
    if a.dtype.kind == "i" or (a.ndim == 3 and b.shape[-1] == 1):
        yield "einsum", lambda: np.einsum("...ij,...jk->...ik", a, b)


OPS.update(mm=_matmul, mv=_matmul, bmm=_matmul)


@OPS
def ger(a, b):
    yield "outer", lambda: np.outer(a, b)
    yield "einsum", lambda: np.einsum("i,j->ij", a, b)
    yield "dot", lambda: np.dot(a[:, None], b[None, :])


def _added(product):
    def idioms(x, a, b, beta=1, alpha=1):
        def accumulate():
            result = product(a, b)
            if alpha != 1:
                result *= alpha
            result += x if beta == 1 else beta * x
            return result

        yield "product, +=", accumulate

    return idioms


OPS.update(
    addmm=_added(np.matmul),
    addmv=_added(np.matmul),
    addr=_added(np.outer),
    baddbmm=_added(np.matmul),
    addbmm=_added(lambda a, b: np.tensordot(a, b, ([0, 2], [0, 1]))),
)


@OPS
def cross(a, b, axis=-1):
    yield "cross", lambda: np.cross(a, b, axis=axis)


@OPS
def diag(x, diagonal=0):
    # The diagonal of a matrix is a view, and a new matrix is not.
    yield "diag", lambda: np.require(np.diag(x, diagonal), requirements="O")


@OPS
def nonzero(x):
    yield "argwhere", lambda: np.argwhere(x)
    yield "argwhere of a mask", lambda: np.argwhere(x != 0)


def _union(method):
    def idioms(a, b):
        if len(a.shape) != 2:
            return
        left = _csr(a)
        right = _csr(b) if isinstance(b, Sparse) else lambda: b
        yield "CSR", lambda: getattr(left(), method)(right())

    return idioms


OPS.update(
    sparse_minimum=_union("minimum"), sparse_maximum=_union("maximum"), sparse_add=_union("__add__")
)


@OPS
def sparse_concat(tensors, axis):
    parts = [_csr(x) for x in tensors]
    stack = scipy.sparse.hstack if axis else scipy.sparse.vstack
    yield "CSR", lambda: stack([part() for part in parts], format="csr")


@OPS
def sparse_merge(ids, values, vocab_size):
    source, columns = _csr(values)(), ids.values.astype(np.int32)

    def rebuild():
        parts, shape = (source.data, columns, source.indptr), (source.shape[0], vocab_size)
        result = scipy.sparse.csr_array(parts, shape=shape, copy=True)
        result.sum_duplicates()
        return result

    yield "CSR sum_duplicates", rebuild


@OPS
def sparse_reduce_sum(x, axes):
    source = _csr(x)
    yield "CSR", lambda: source().sum(*axes)


@OPS
def sparse_reorder(x):
    yield "tocsr", _csr(x)


@OPS
def sparse_reset_shape(x):
    source = _coo(x)

    def rebuild():
        result = scipy.sparse.coo_array((source.data, source.coords), copy=True)
        return result if x.canonical else result.tocsr()

    yield "coo_array", rebuild


@OPS
def sparse_dense_matmul(a, b, adjoint_a=False):
    entries = _coo(a)
    for name, left in {"CSR": _csr(a), "COO": lambda: entries}.items():
        yield name, lambda left=left: (left().T if adjoint_a else left()) @ b


@OPS
def to_dense(x):
    source = _csr(x)
    yield "toarray", lambda: source().toarray()


@OPS
def to_sparse(x, layout="coo"):
    if isinstance(x, Sparse):
        yield "tocsr", _csr(x)
    else:
        yield f"{layout}_array", lambda: getattr(scipy.sparse, f"{layout}_array")(x)


@OPS
def matmul(a, b):
    yield "@", lambda: a @ b


add_elementwise(
    OPS,
    np,
    {
        "cast": lambda x, dtype: x.astype(dtype),
        "erf": scipy.special.erf,
        "imag": lambda x: np.imag(x).copy(),
        "real": lambda x: np.real(x).copy(),
        "relu": lambda x: np.maximum(x, 0),
        "sigmoid": scipy.special.expit,
    },
)
