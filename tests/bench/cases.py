"""What is timed: the table that the targets are set on, and a sweep over every op."""

import zlib

import numpy as np

from .operands import Recipe, dealt, dense, index, peaked, rows, several, sparse


class Case:
    """One call: an op and its arguments, of which the recipes become resident operands."""

    def __init__(self, op: str, title: str = "", *, flops=0, in_place=False, **arguments):
        self.op = op
        self.flops = flops
        self.in_place = in_place
        self.arguments = arguments
        described = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
        self.title = title or f"{op}{' in place' if in_place else ''}: {described}"

    def make_arguments(self, seed: int) -> dict:
        rng = np.random.default_rng([seed, zlib.crc32(self.title.encode())])
        return {
            name: value.make(rng) if isinstance(value, Recipe) else value
            for name, value in self.arguments.items()
        }


N = 2**24
M = 2**20
CSR = sparse("csr", 20000, 20000, nnz=2_000_000)

# fmt: off
TABLE = [
    Case("broadcast_add", "add, N", x=dense(N), y=dense(N)),
    Case("broadcast_add", "broadcast add, 64^4, axes 0 and 2",
         x=dense(64, 64, 64, 64), y=dense(64, 64), axes=[0, 2]),
    Case("flip", "flip, 4096^2, axis 1", x=dense(4096, 4096), axes=[1]),
    Case("histc", "histc, N, 256 bins", x=dense(N), bins=256, min=-1, max=1),
    Case("bincount", "bincount, N, 1024 bins", x=index(N, below=1024)),
    Case("scatter_add", "scatter_add, N into 2^20",
         x=dense(M), axis=0, index=index(N, below=M), src=dense(N)),
    Case("scatter_add", "scatter_add, 2^18 rows of 64 into 2^14",
         x=dense(2**14, 64), axis=0, index=rows(2**18, 64, below=2**14), src=dense(2**18, 64)),
    Case("nonzero", "nonzero, 4096^2, half set", x=dense(4096, 4096, nonzero=0.5)),
    Case("dynamic_partition", "dynamic_partition, N into 8",
         data=dense(N), partitions=index(N, below=8, dtype="int32"), num_partitions=8),
    Case("dynamic_stitch", "dynamic_stitch, the inverse",
         indices=dealt(N, 8), data=several(8, dense(N // 8))),
    Case("sparse_maximum", "sparse_maximum, 20000^2, 2M entries each", a=CSR, b=CSR),
    Case("sparse_dense_matmul", "sparse_dense_matmul, the same by 64 columns",
         a=CSR, b=dense(20000, 64), flops=2 * 2_000_000 * 64),
    Case("ger", "ger, 4096", a=dense(4096), b=dense(4096)),
    Case("mv", "mv, 4096^2", a=dense(4096, 4096), b=dense(4096), flops=2 * 4096**2),
    Case("bmm", "bmm, 4096 of 16^2",
         a=dense(4096, 16, 16), b=dense(4096, 16, 16), flops=2 * 4096 * 16**3),
    Case("mm", "mm, 2048^3", a=dense(2048, 2048), b=dense(2048, 2048), flops=2 * 2048**3),
]

SQUARE = dense(2048, 2048)


def matrix(layout: str, **options) -> Recipe:
    return sparse(layout, 20000, 20000, nnz=1_000_000, **options)


def typed(dtype: str, *shape: int) -> Recipe:
    return dense(*shape, dtype=dtype)


INDEXING = [
    Case("flip", x=dense(M)),
    Case("flip", x=SQUARE, axes=[0]),
    Case("flip", x=typed("uint8", 1080, 1920, 3), axes=[1]),
    Case("flip", x=dense(M, 3), axes=[1]),
    Case("flip", x=typed("float64", 127, 129, 131), axes=[0, 2]),
    Case("histc", x=dense(M), bins=100),
    Case("histc", x=typed("float64", 4 * M), bins=65536, min=-1, max=1),
    Case("histc", x=peaked(4 * M), bins=255, min=-1, max=1),
    Case("bincount", x=index(4 * M, below=256, dtype="uint8")),
    Case("bincount", x=index(4 * M, below=1024, dtype="int32", skewed=True)),
    Case("bincount", x=index(4 * M, below=M)),
    Case("bincount", x=index(M, below=4 * M)),
    Case("bincount", x=index(4 * M, below=1024), weights=dense(4 * M)),
    Case("meshgrid", tensors=several(2, dense(2048))),
    Case("meshgrid", tensors=several(3, typed("int64", 101)), indexing="xy"),
    Case("scatter", x=dense(4 * M), axis=0, index=index(M, below=4 * M), src=dense(M)),
    Case("scatter", x=SQUARE, axis=1, index=index(2048, 512, below=2048), src=dense(2048, 512)),
    Case("scatter", x=SQUARE, axis=0, index=index(512, 2048, below=2048), src=dense(512, 2048)),
    Case("scatter", x=dense(N), axis=0, index=index(M, below=N), src=dense(M), in_place=True),
    Case("scatter_add", x=dense(M), axis=0,
         index=index(4 * M, below=M, skewed=True), src=dense(4 * M)),
    Case("scatter_add", x=typed("float64", 1000), axis=0,
         index=index(4 * M, below=1000, dtype="int32"), src=typed("float64", 4 * M)),
    Case("scatter_add", x=dense(2048, 100), axis=1, index=index(2048, 2048, below=100), src=SQUARE),
    Case("scatter_add", x=dense(4096, 64), axis=0,
         index=index(2**16, 64, below=4096), src=dense(2**16, 64)),
    Case("scatter_add", x=dense(2**14, 64), axis=0,
         index=rows(2**16, 64, below=2**14, skewed=True), src=dense(2**16, 64)),
    Case("scatter_add", x=dense(2**18, 64), axis=0,
         index=rows(2**14, 64, below=2**18), src=dense(2**14, 64), in_place=True),
    Case("gather", x=dense(4 * M), axis=0, index=index(4 * M, below=4 * M)),
    Case("gather", x=typed("int16", 1000), axis=0, index=index(4 * M, below=1000, dtype="int32")),
    Case("gather", x=SQUARE, axis=1, index=index(2048, 2048, below=2048)),
    Case("gather", x=SQUARE, axis=0, index=index(2048, 2048, below=2048)),
    Case("gather", x=dense(2**16, 64), axis=0, index=rows(2**16, 64, below=2**16)),
]

BROADCAST = [
    Case("broadcast_add", x=dense(M), y=dense(M)),
    Case("broadcast_add", x=dense(M, 3), y=dense(3), axes=[1]),
    Case("broadcast_add", x=typed("int8", 2047, 2049), y=typed("int8", 2049), axes=[1]),
    Case("broadcast_add", x=SQUARE, y=SQUARE, axes=[1, 0]),
    Case("broadcast_add", x=dense(4 * M), y=dense(4 * M), in_place=True),
    Case("broadcast_sub", x=dense(M, 3), y=dense(M), axes=[0]),
    Case("broadcast_sub", x=typed("int32", 2048, 2048), y=typed("float64", 2048), axes=[1]),
    Case("broadcast_mul", x=typed("float16", 2048, 2048), y=typed("float16", 2048), axes=[1]),
    Case("broadcast_mul", x=typed("complex64", M), y=typed("complex64", M)),
    Case("broadcast_mul", x=typed("int64", 2 * M), y=typed("int64", 2 * M)),
    Case("broadcast_div", x=dense(32, 256, 23, 23), y=dense(256), axes=[1]),
    Case("broadcast_div", x=typed("complex128", M), y=typed("complex128", M)),
    Case("broadcast_rsub", x=typed("float64", 3, M), y=typed("float64", 3), axes=[0]),
    Case("broadcast_rdiv", x=SQUARE, y=dense(2048), axes=[0]),
    Case("broadcast_copy", x=SQUARE, y=dense(2048), axes=[1]),
]

DATA_FLOW = [
    Case("dynamic_partition", data=typed("float64", M),
         partitions=index(M, below=2, dtype="int32"), num_partitions=2),
    Case("dynamic_partition", data=dense(4 * M),
         partitions=index(4 * M, below=100, skewed=True), num_partitions=100),
    Case("dynamic_partition", data=dense(2**16, 64),
         partitions=index(2**16, below=8, dtype="int32"), num_partitions=8),
    Case("dynamic_stitch", indices=dealt(2 * M, 2, shuffled=True), data=several(2, dense(M))),
    Case("dynamic_stitch", indices=dealt(2**16, 8), data=several(8, dense(2**13, 64))),
    Case("dynamic_stitch", indices=dealt(M, 4), data=several(4, typed("uint8", M // 4, 3))),
]

PRODUCTS = [
    Case("mm", a=dense(1001, 1003), b=dense(1003, 997)),
    Case("mm", a=typed("float64", 1024, 1024), b=typed("float64", 1024, 1024)),
    Case("mm", a=typed("complex64", 1024, 256), b=typed("complex64", 256, 1024)),
    Case("mm", a=typed("float16", 1024, 1024), b=typed("float16", 1024, 128)),
    Case("mm", a=typed("int32", 1024, 1024), b=typed("int32", 1024, 64)),
    Case("mm", a=dense(2**17, 32), b=dense(32, 8)),
    Case("mm", a=dense(16, 2**17), b=dense(2**17, 16)),
    Case("mm", a=dense(4, 2048), b=SQUARE),
    Case("mv", a=dense(M, 4), b=dense(4)),
    Case("mv", a=typed("float64", 4, M), b=typed("float64", M)),
    Case("ger", a=dense(M), b=dense(3)),
    Case("bmm", a=dense(2**17, 3, 3), b=dense(2**17, 3, 3)),
    Case("bmm", a=dense(64, 128, 128), b=dense(64, 128, 128)),
    Case("bmm", a=typed("float64", 1024, 33, 33), b=typed("float64", 1024, 33, 1)),
    Case("addmm", x=dense(1024), a=dense(1024, 512), b=dense(512, 1024), beta=0.5, alpha=2),
    Case("addmv", x=dense(2048), a=SQUARE, b=dense(2048), beta=0.5, alpha=2),
    Case("addr", x=SQUARE, a=dense(2048), b=dense(2048), beta=0.5, alpha=2),
    Case("baddbmm", x=dense(1024, 32, 32), a=dense(1024, 32, 32), b=dense(1024, 32, 32)),
    Case("addbmm", x=dense(128, 128), a=dense(64, 128, 128), b=dense(64, 128, 128)),
    Case("cross", a=dense(M, 3), b=dense(M, 3)),
    Case("cross", a=typed("float64", 3, M), b=typed("float64", 3, M), axis=0),
    Case("diag", x=dense(2048), diagonal=1),
    Case("nonzero", x=dense(4 * M, nonzero=0.01)),
    Case("nonzero", x=typed("bool", 127, 129, 131)),
]

SPARSE = [
    Case("sparse_minimum", a=matrix("coo"), b=matrix("coo")),
    Case("sparse_maximum", a=matrix("coo", shuffled=True), b=matrix("coo", shuffled=True)),
    Case("sparse_add", a=matrix("csr", dtype="float64", skewed=True),
         b=matrix("csr", dtype="float64", skewed=True)),
    Case("sparse_add", a=sparse("coo", 1000, 1000, 1000, nnz=1_000_000),
         b=sparse("coo", 1000, 1000, 1000, nnz=1_000_000)),
    Case("sparse_add", a=sparse("csr", 2048, 2048, nnz=1_000_000), b=SQUARE),
    Case("sparse_concat", tensors=several(2, matrix("csr")), axis=0),
    Case("sparse_concat", tensors=several(2, matrix("coo")), axis=1),
    Case("sparse_fill_empty_rows", x=sparse("coo", M, 1000, nnz=1_000_000), default_value=1.0),
    Case("sparse_merge", ids=matrix("coo", dtype="int64", pattern=1),
         values=matrix("coo", pattern=1), vocab_size=100),
    Case("sparse_reduce_sum", x=matrix("csr"), axes=[1]),
    Case("sparse_reduce_sum", x=matrix("coo"), axes=[0]),
    Case("sparse_reorder", x=matrix("coo", shuffled=True)),
    Case("sparse_reset_shape", x=matrix("coo")),
    Case("sparse_dense_matmul", a=matrix("csr"), b=dense(20000, 1)),
    Case("sparse_dense_matmul", a=matrix("coo", dtype="float64", skewed=True),
         b=typed("float64", 20000, 17)),
    Case("sparse_dense_matmul", a=matrix("csr"), b=dense(20000, 32), adjoint_a=True),
    Case("sparse_dense_matmul", a=matrix("coo", shuffled=True), b=dense(20000, 8)),
    Case("to_dense", x=sparse("csr", 2048, 2048, nnz=1_000_000)),
    Case("to_sparse", x=dense(2048, 2048, nonzero=0.1), layout="csr"),
    Case("to_sparse", x=matrix("coo", shuffled=True), layout="csr"),
]
# fmt: on

SWEEP = INDEXING + BROADCAST + DATA_FLOW + PRODUCTS + SPARSE
