"""CuPy, which has no deterministic mode. NumPy and SciPy stand in for it in a rehearsal."""

import numpy as np

from ..operands import Rows, Sparse
from ..peers.idioms import Ops, spanning


def _dense_ops(xp) -> Ops:
    ops = Ops()

    @ops
    def broadcast_add(x, y, axes=None):
        order, shape = spanning(x, axes)
        y = y.transpose(order).reshape(shape)
        yield "+", lambda: x + y

    @ops
    def flip(x, axes):
        yield "flip.copy", lambda: xp.flip(x, tuple(axes)).copy()

    @ops
    def ger(a, b):
        yield "outer", lambda: xp.outer(a, b)
        yield "@", lambda: a[:, None] @ b[None, :]

    def product(a, b):
        yield "@", lambda: a @ b

    ops.update(mm=product, mv=product, bmm=product)
    return ops


def _irregular_ops(xp) -> Ops:
    ops = Ops()

    @ops
    def histc(x, bins, min, max):
        yield "histogram", lambda: xp.histogram(x, bins, (min, max))[0]

    @ops
    def bincount(x):
        yield "bincount", lambda: xp.bincount(x)

    @ops
    def scatter_add(x, axis, index, src):
        ids = index.ids if isinstance(index, Rows) else index

        def add_at():
            result = x.copy()
            xp.add.at(result, (slice(None),) * axis + (ids,), src)
            return result

        yield "add.at", add_at

    @ops
    def nonzero(x):
        yield "argwhere", lambda: xp.argwhere(x)

    @ops
    def dynamic_partition(data, partitions, num_partitions):
        def sort():
            order = xp.argsort(partitions.astype(np.uint8), kind="stable")
            ends = xp.bincount(partitions, minlength=num_partitions).cumsum().tolist()
            return xp.split(data.take(order, 0), ends[:-1])

        yield "argsort", sort
        yield "masks", lambda: [data[partitions == p] for p in range(num_partitions)]

    @ops
    def dynamic_stitch(indices, data):
        def assign(indices, data):
            rows = int(xp.stack([index.max() for index in indices]).max()) + 1
            result = xp.zeros((rows, *data[0].shape[1:]), data[0].dtype)
            for index, part in zip(indices, data, strict=True):
                result[index] = part
            return result

        yield "x[index] = data", lambda: assign(indices, data)
        yield "concatenate", lambda: assign([xp.concatenate(indices)], [xp.concatenate(data)])

    return ops


def _sparse_ops(xp, sparse) -> Ops:
    ops = Ops()

    def csr(x: Sparse):
        parts = (x.values, x.indices[:, 1].astype(np.int32), x.row_offsets().astype(np.int32))
        matrix = sparse.csr_matrix(tuple(map(xp.asarray, parts)), shape=x.shape)
        matrix.has_canonical_format = x.canonical
        return matrix

    @ops
    def sparse_maximum(a, b):
        left, right = csr(a), csr(b)
        yield "CSR", lambda: left.maximum(right)

    @ops
    def sparse_dense_matmul(a, b):
        # CuPy would make this copy in every call.
        left, columns = csr(a), xp.asfortranarray(b)
        yield "CSR", lambda: left @ columns

    return ops


class Peer:
    def __init__(self, rehearsal: bool):
        if rehearsal:
            import numpy as xp
            import scipy.sparse as sparse

            self._to_host, self.synchronize = np.asarray, lambda: None
            self.description = f"NumPy {xp.__version__} on the CPU, in place of CuPy"
        else:
            import cupy as xp
            import cupyx.scipy.sparse as sparse

            self._to_host, self.synchronize = xp.asnumpy, xp.cuda.runtime.deviceSynchronize
            hardware = xp.cuda.runtime.getDeviceProperties(0)["name"].decode()
            self.description = f"CuPy {xp.__version__} on {hardware}"
        self._xp, self._sparse = xp, sparse
        self.load = xp.asarray
        self.OPS = _dense_ops(xp) | _irregular_ops(xp) | _sparse_ops(xp, sparse)

    def unload(self, result):
        if not self._sparse.issparse(result):
            return self._to_host(result)
        parts = map(self._to_host, (result.indptr, result.indices, result.data))
        return from_csr(result.shape, *parts)

    def copier(self, size_bytes: int):
        source = self._xp.arange(size_bytes // 4, dtype=np.int32)
        copy = self._xp.empty_like(source)
        return lambda: self._xp.copyto(copy, source)


def from_csr(shape, offsets, columns, values) -> Sparse:
    rows = np.repeat(np.arange(shape[0]), np.diff(offsets))
    return Sparse(tuple(shape), np.stack([rows, columns], axis=1), values, "csr")
