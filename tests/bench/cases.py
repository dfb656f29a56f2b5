"""What is timed beside the peers: the table that the targets are set on, and a sweep of all ops."""

import dataclasses

import tensord

from .peers.elementwise import BINARY, CHAINS, UNARY

_OPERANDS = {"x", "y", "a", "b", "index", "weights", "tensors", "data", "ids", "queries"}
_RECIPE_FIELDS = {field.name for field in dataclasses.fields(tensord.Recipe)}


def _number(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_number, value))}]"
    if isinstance(value, int) and value > 8192 and value.bit_count() == 1:
        return f"2^{value.bit_length() - 1}"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _describe(name: str, value: object) -> str:
    if name == "parameters":
        return ", ".join(f"{key}={item!r}" for key, item in value.items())
    if name in ("dtype", "layout"):
        return value
    return name if value is True else f"{name}={_number(value)}"


class Case:
    """One call, on operands that the server makes.

    A keyword is the shape of an operand, a field of `tensord.Recipe`, or else one of the op's own
    parameters. `in_place` writes the result over `x`, `y_dtype` gives `y` a dtype of its own, and
    `shift` is added to the first operand, whose floats are otherwise between -1 and 1.
    """

    def __init__(self, op: str, title: str = "", **keywords):
        self.op = op
        self.title = title or f"{op}: {', '.join(_describe(*item) for item in keywords.items())}"
        self.in_place = keywords.pop("in_place", False)
        self.y_dtype = keywords.pop("y_dtype", None)
        self.shift = keywords.pop("shift", 0)
        fields = {"shapes": {}, "parameters": dict(keywords.pop("parameters", {}))}
        for name, value in keywords.items():
            if name in _RECIPE_FIELDS:
                fields[name] = value
            else:
                is_shape = name in _OPERANDS and isinstance(value, list)
                fields["shapes" if is_shape else "parameters"][name] = value
        self.recipe = tensord.Recipe(**fields)

    @property
    def sorts(self) -> bool:
        """Whether it has a sparse operand that is out of order."""
        return bool(self.recipe.unsorted) and self.op != "dynamic_stitch"


N = 2**24
M = 2**20
SQUARE = [2048, 2048]
WIDE = [20000, 20000]

# fmt: off
TABLE = [
    Case("broadcast_add", "add, N", x=[N]),
    Case("broadcast_add", "broadcast add, 64^4, axes 0 and 2", x=[64, 64, 64, 64], axes=[0, 2]),
    Case("flip", "flip, 4096^2, axis 1", x=[4096, 4096], axes=[1]),
    Case("histc", "histc, N, 256 bins", x=[N], bins=256, min=-1, max=1),
    Case("bincount", "bincount, N, 1024 bins", x=[N], minlength=1024),
    Case("scatter_add", "scatter_add, N into 2^20", x=[M], index=[N]),
    Case("scatter_add", "scatter_add, 2^18 rows of 64 into 2^14",
         x=[2**14, 64], index=[2**18, 64], whole_slices=True),
    Case("nonzero", "nonzero, 4096^2, half set", x=[4096, 4096], density=0.5),
    Case("dynamic_partition", "dynamic_partition, N into 8",
         data=[N], index_dtype="int32", num_partitions=8),
    Case("dynamic_stitch", "dynamic_stitch, the inverse",
         data=[N // 8], list_length=8, index_dtype="int32"),
    Case("sparse_maximum", "sparse_maximum, 20000^2, 2M entries each", a=WIDE, size=2_000_000),
    Case("sparse_dense_matmul", "sparse_dense_matmul, the same by 64 columns",
         a=WIDE, size=2_000_000, b=[20000, 64]),
    Case("ger", "ger, 4096", a=[4096], b=[4096]),
    Case("mv", "mv, 4096^2", a=[4096, 4096]),
    Case("bmm", "bmm, 4096 of 16^2", a=[4096, 16, 16], b=[4096, 16, 16]),
    Case("mm", "mm, 2048^3", a=SQUARE, b=SQUARE),
]

INDEXING = [
    Case("flip", x=[M]),
    Case("flip", x=SQUARE, axes=[0]),
    Case("flip", x=[1080, 1920, 3], dtype="uint8", axes=[1]),
    Case("flip", x=[M, 3], axes=[1]),
    Case("flip", x=[127, 129, 131], dtype="float64", axes=[0, 2]),
    Case("histc", x=[M], bins=100),
    Case("histc", x=[4 * M], dtype="float64", bins=65536, min=-1, max=1),
    Case("histc", x=[4 * M], skew=1, bins=255, min=-1, max=1),
    Case("bincount", x=[4 * M], dtype="uint8"),
    Case("bincount", x=[4 * M], dtype="int32", skew=1),
    Case("bincount", x=[4 * M], minlength=M),
    Case("bincount", x=[M], minlength=4 * M),
    Case("bincount", weights=[4 * M]),
    Case("meshgrid", tensors=[2048]),
    Case("meshgrid", tensors=[101], list_length=3, dtype="int64", indexing="xy"),
    Case("scatter", x=[4 * M], index=[M]),
    Case("scatter", x=SQUARE, axis=1, index=[2048, 512]),
    Case("scatter", x=SQUARE, axis=0, index=[512, 2048]),
    Case("scatter", x=[N], index=[M], in_place=True),
    Case("scatter_add", x=[M], index=[4 * M], skew=1),
    Case("scatter_add", x=[1000], index=[4 * M], dtype="float64", index_dtype="int32"),
    Case("scatter_add", x=[2048, 100], axis=1, index=SQUARE),
    Case("scatter_add", x=[4096, 64], index=[2**16, 64]),
    Case("scatter_add", x=[2**14, 64], index=[2**16, 64], whole_slices=True, skew=1),
    Case("scatter_add", x=[2**18, 64], index=[2**14, 64], whole_slices=True, in_place=True),
    Case("gather", x=[4 * M]),
    Case("gather", x=[1000], index=[4 * M], dtype="int16", index_dtype="int32"),
    Case("gather", x=SQUARE, axis=1),
    Case("gather", x=SQUARE, axis=0),
    Case("gather", x=[2**16, 64], whole_slices=True),
]

BROADCAST = [
    Case("broadcast_add", x=[M]),
    Case("broadcast_add", x=[M, 3], axes=[1]),
    Case("broadcast_add", x=[2047, 2049], dtype="int8", axes=[1]),
    Case("broadcast_add", x=SQUARE, axes=[1, 0]),
    Case("broadcast_add", x=[4 * M], in_place=True),
    Case("broadcast_sub", x=[M, 3], axes=[0]),
    Case("broadcast_sub", x=SQUARE, dtype="int32", y_dtype="float64", axes=[1]),
    Case("broadcast_mul", x=SQUARE, dtype="float16", axes=[1]),
    Case("broadcast_mul", x=[M], dtype="complex64"),
    Case("broadcast_mul", x=[2 * M], dtype="int64"),
    Case("broadcast_div", x=[32, 256, 23, 23], axes=[1]),
    Case("broadcast_div", x=[M], dtype="complex128"),
    Case("broadcast_rsub", x=[3, M], dtype="float64", axes=[0]),
    Case("broadcast_rdiv", x=SQUARE, axes=[0]),
    Case("broadcast_copy", x=SQUARE, axes=[1]),
]

DATA_FLOW = [
    Case("dynamic_partition", data=[M], dtype="float64", index_dtype="int32", num_partitions=2),
    Case("dynamic_partition", data=[4 * M], skew=1, num_partitions=100),
    Case("dynamic_partition", data=[2**16, 64], index_dtype="int32", num_partitions=8),
    Case("dynamic_stitch", data=[M], list_length=2, index_dtype="int32", unsorted=True),
    Case("dynamic_stitch", data=[2**13, 64], list_length=8, index_dtype="int32"),
    Case("dynamic_stitch", data=[M // 4, 3], list_length=4, dtype="uint8", index_dtype="int32"),
]

PRODUCTS = [
    Case("mm", a=[1001, 1003], b=[1003, 997]),
    Case("mm", a=[1024, 1024], b=[1024, 1024], dtype="float64"),
    Case("mm", a=[1024, 256], b=[256, 1024], dtype="complex64"),
    Case("mm", a=[1024, 1024], b=[1024, 128], dtype="float16"),
    Case("mm", a=[1024, 1024], b=[1024, 64], dtype="int32"),
    Case("mm", a=[2**17, 32], b=[32, 8]),
    Case("mm", a=[16, 2**17], b=[2**17, 16]),
    Case("mm", a=[4, 2048], b=SQUARE),
    Case("mv", a=[M, 4]),
    Case("mv", a=[4, M], dtype="float64"),
    Case("ger", a=[M], b=[3]),
    Case("bmm", a=[2**17, 3, 3], b=[2**17, 3, 3]),
    Case("bmm", a=[64, 128, 128], b=[64, 128, 128]),
    Case("bmm", a=[1024, 33, 33], b=[1024, 33, 1], dtype="float64"),
    Case("addmm", x=[1024], a=[1024, 512], b=[512, 1024], beta=0.5, alpha=2),
    Case("addmv", a=SQUARE, beta=0.5, alpha=2),
    Case("addr", x=SQUARE, beta=0.5, alpha=2),
    Case("baddbmm", a=[1024, 32, 32], b=[1024, 32, 32]),
    Case("addbmm", a=[64, 128, 128], b=[64, 128, 128]),
    Case("matmul", a=[16, 256, 256], b=[256, 256]),
    Case("matmul", a=[8, 8, 128, 64], b=[8, 8, 64, 128]),
    Case("cross", a=[M, 3]),
    Case("cross", a=[3, M], dtype="float64", axis=0),
    Case("diag", x=[2048], diagonal=1),
    Case("nonzero", x=[4 * M], density=0.01),
    Case("nonzero", x=[127, 129, 131], dtype="bool"),
]

CSR = {"size": M, "layout": "csr"}
COO = {"size": M, "layout": "coo"}

SPARSE = [
    Case("sparse_minimum", a=WIDE, **COO),
    Case("sparse_maximum", a=WIDE, **COO, unsorted=True),
    Case("sparse_add", a=WIDE, **CSR, dtype="float64", skew=0.2),
    Case("sparse_add", a=[1000, 1000, 1000], **COO),
    Case("sparse_add", a=SQUARE, density=0.25, layout="dense"),
    Case("sparse_concat", tensors=WIDE, size=2 * M, layout="csr", axis=0),
    Case("sparse_concat", tensors=WIDE, size=2 * M, layout="coo", axis=1),
    Case("sparse_fill_empty_rows", x=[M, 1000], **COO, default_value=1.0),
    Case("sparse_merge", ids=WIDE, **COO, vocab_size=100),
    Case("sparse_reduce_sum", x=WIDE, **CSR, axes=[1]),
    Case("sparse_reduce_sum", x=WIDE, **COO, axes=[0]),
    Case("sparse_reorder", x=WIDE, **COO, unsorted=True),
    Case("sparse_reset_shape", x=WIDE, **COO),
    Case("sparse_dense_matmul", a=WIDE, **CSR, b=[20000, 1]),
    Case("sparse_dense_matmul", a=WIDE, **COO, dtype="float64", skew=0.2, b=[20000, 17]),
    Case("sparse_dense_matmul", a=WIDE, **CSR, b=[20000, 32], adjoint_a=True),
    Case("sparse_dense_matmul", a=WIDE, **COO, unsorted=True, b=[20000, 8]),
    Case("to_dense", x=SQUARE, density=0.25),
    Case("to_sparse", x=SQUARE, density=0.1, parameters={"layout": "csr"}),
    Case("to_sparse", x=WIDE, **COO, unsorted=True, parameters={"layout": "csr"}),
]

SEARCH = [
    Case("search", "search, 2^19 rows of 128, 1 query", x=[2**19, 128]),
    Case("search", "the same, 64 queries", x=[2**19, 128], queries=[64, 128]),
    Case("search", "the same, 1 query, l2", x=[2**19, 128], metric="l2"),
    Case("search", "the same, 64 queries, l2", x=[2**19, 128], queries=[64, 128], metric="l2"),
    Case("search", "search, 10^5 rows of 768, 64 queries, k = 100",
         x=[10**5, 768], queries=[64, 768], k=100),
    Case("search", "search, 2^21 rows of 24, 7 queries", x=[2**21, 24], queries=[7, 24]),
]
# fmt: on

# Peers take slow paths for a result of NaN.
SHIFTS = dict.fromkeys(["acosh", "log", "log10", "log1p", "log2", "pow", "rsqrt", "sqrt"], 2.5)


def _elementwise(op: str, **keywords) -> Case:
    shift = {"shift": SHIFTS[op]} if op in SHIFTS else {}
    return Case(op, size=4 * M, **keywords, **shift)


ELEMENTWISE = [
    *(_elementwise(op) for op in [*UNARY, *BINARY, "cast", "clip", "where"]),
    *(_elementwise(op, dtype="float64") for op in ("erf", "exp", "log", "pow", "sin", "tanh")),
    *(_elementwise(op, dtype="float16") for op in ("gelu", "less", "sigmoid")),
    *(_elementwise(op, dtype="complex64") for op in ("abs", "exp", "sqrt")),
    *(_elementwise(op, dtype="int32") for op in ("floor_divide", "maximum")),
    _elementwise("cast", parameters={"dtype": "uint8"}, shift=2.5),
    _elementwise("cast", parameters={"dtype": "float16"}),
]

FUSED = [Case("chain", f"{formula}, N", size=N, formula=formula) for formula in CHAINS]

SWEEP = INDEXING + BROADCAST + DATA_FLOW + PRODUCTS + SPARSE
