"""The wide sweep. Each series varies one thing about an op, so that its cases can be compared."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from .cases import ELEMENTWISE, SHIFTS, SQUARE, WIDE, Case, M, N


@dataclass(frozen=True)
class Series:
    varies: str
    cases: list[Case]


# Ten times the size in the kernel table, of the op or of its nearest kin. Others have 10 N.
LARGEST = {
    "matmul": 40 * M,
    "mm": 40 * M,
    "addmm": 40 * M,
    "bmm": 10 * M,
    "baddbmm": 10 * M,
    "addbmm": 10 * M,
}
LARGEST |= {case.op: 10 * M for case in ELEMENTWISE}  # They all share one loop over blocks.
LARGEST_SPARSE = 20_000_000
SIZES = [1, 33, 1025, 2**15, 2**18, M, 4 * M, N]

# Parameters that every case of an op has, unless it sets them.
USUAL = {
    "histc": {"bins": 256, "min": -1, "max": 1},
    "sparse_reduce_sum": {"axes": [1]},
    "sparse_reorder": {"unsorted": True},
    **{op: {"shift": shift} for op, shift in SHIFTS.items()},
}
# Where `size=M` would keep a peer busy for seconds in some dtype.
DTYPE_SHAPES = {op: {"a": [1024, 1024], "b": [1024, 64]} for op in ("mm", "addmm", "matmul")}

THIN = [[M, 2], [2**19, 5], [2**16, 33], [1447, 1451], [33, 2**16], [5, 2**19], [2, M]]
ODD_RANKS = [[127, 129, 131], [2**14, 8, 16], [2**17, 4, 2, 2], [2] * 21]
# m, k and n.
PRODUCT_SIZES = [
    *[(M // 4, 8, 8), (8, M // 4, 8), (8, 8, M // 4), (M, 2, 2), (2, M, 2), (2, 2, M)],
    *[(2048, 2, 2048), (2048, 16, 2048), (1, 2048, 2048), (17, 2048, 2048), (2048, 2048, 2)],
    *[(2048, 2048, 5), (2048, 2048, 17), (1023, 129, 1025), (2**14, 128, 128), (1, 2 * M, 1)],
]
BATCHED_SIZES = [
    *[(M // 4, 2, 2, 2), (2**16, 4, 4, 4), (2**14, 9, 9, 9), (1024, 31, 33, 35)],
    *[(16, 256, 256, 256), (2**16, 1, 16, 1), (2**14, 1, 8, 8), (2**14, 8, 8, 1)],
    *[(2**14, 8, 1, 8), (M, 1, 1, 1)],
]
SPARSE_SHAPES = [WIDE, [M, M], [4 * M, 16], [M, 2], [16, 4 * M], [1, N], [1100, 1100]]
DENSITIES = [1e-6, 1e-3, 0.1, 0.5, 0.99]
SKEWS = [0, 0.2, 1]
BINS = [1, 2, 100, 4096, 2**16, M, 8 * M]
INDEX_DTYPES = ["int64", "int32", "int16", "uint8"]


def _each(name: str, values: Iterable, **fixed) -> list[dict]:
    return [{**fixed, name: value} for value in values]


def _on_each_axis(shapes: list[list[int]]) -> list[dict]:
    return [
        {"x": shape, "axes": [axis]}
        for shape in shapes
        for axis in sorted({0, len(shape) // 2, len(shape) - 1})
    ]


def _indexed() -> dict[str, list[dict]]:
    tables = [1, 100, 2**14, M, N]
    widths = [2, 3, 16, 100, 4096]
    return {
        "table size": [{"x": [size], "index": [2 * M]} for size in tables],
        "skew": _each("skew", SKEWS, x=[M], index=[2 * M]),
        "index dtype": _each("index_dtype", INDEX_DTYPES, x=[200], index=[2 * M]),
        "shape": [{"x": shape, "axis": axis} for shape in THIN for axis in (0, 1)],
        "row width": [{"x": [2 * M // width, width], "whole_slices": True} for width in widths],
    }


def _sparse(name: str, **fixed) -> dict[str, list[dict]]:
    fixed = {"size": M, **fixed}
    usual = {name: WIDE, **fixed}
    series = {}
    for layout in ("csr", "coo"):
        series[f"{layout} shape"] = _each(name, SPARSE_SHAPES, **fixed, layout=layout)
        series[f"{layout} skew"] = _each("skew", SKEWS[1:], **usual, layout=layout)
        series[f"{layout} skew"].append({**usual, "layout": layout})
    series["unsorted"] = [
        {**usual, "layout": layout, "skew": skew, "unsorted": True}
        for layout in ("csr", "coo")
        for skew in (0, 1)
    ]
    return series


def _products() -> Iterator[tuple[str, dict[str, list[dict]]]]:
    for op in ("mm", "addmm"):
        yield op, {"shape": [{"a": [m, k], "b": [k, n]} for m, k, n in PRODUCT_SIZES]}
    for op in ("bmm", "baddbmm", "addbmm"):
        yield op, {"shape": [{"a": [b, m, k], "b": [b, k, n]} for b, m, k, n in BATCHED_SIZES]}
    for op in ("mv", "addmv"):
        yield op, {"shape": _each("a", [*THIN, [2**18, 8], [2**17, 16]])}
    for op in ("ger", "addr"):
        yield op, {"shape": [{"a": [m], "b": [n]} for m, n in THIN]}
    triples = [([M, 3], 1), ([3, M], 0), ([1024, 3, 1024], 1), ([M // 2, 3, 2], 1)]
    yield "cross", {"shape": [{"a": shape, "axis": axis} for shape, axis in triples]}
    yield "diag", {"diagonal": _each("diagonal", [0, 1, -1000], x=[1500])}


def _dense() -> Iterator[tuple[str, dict[str, list[dict]]]]:
    yield "flip", {"shape": _on_each_axis(THIN + ODD_RANKS)}
    yield "flip", {"bytes": [case | {"dtype": "uint8"} for case in _on_each_axis(THIN)]}
    for op in ("broadcast_add", "broadcast_div", "broadcast_copy"):
        yield op, {"shape": _on_each_axis(THIN + ODD_RANKS)}
    yield "broadcast_add", {"transposed": _each("x", [*THIN, SQUARE], axes=[1, 0])}
    yield "search", {"depth": _each("x", [[2 * M // d, d] for d in (1, 3, 16, 100, 4096)])}
    yield "search", {"k": _each("k", [1, 10, 1000], x=[2**14, 128])}
    yield "meshgrid", {"rank": _each("list_length", [1, 2, 3, 5, 10], size=M)}
    for skew in (0, 1):
        yield "histc", {f"bins, skew {skew}": _each("bins", BINS, size=2 * M, skew=skew)}
        yield "bincount", {f"bins, skew {skew}": _each("minlength", BINS, size=2 * M, skew=skew)}
    yield "bincount", {"weighted bins": _each("minlength", BINS, weights=[2 * M])}
    for op in ("gather", "scatter", "scatter_add"):
        yield op, _indexed()
    for op in ("nonzero", "to_sparse"):
        yield op, {"density": _each("density", DENSITIES, x=SQUARE)}
        yield op, {"shape": _each("x", THIN + ODD_RANKS[:3])}
    rows = [[2 * M // width, width] for width in (1, 2, 3, 16, 100, 4096)]
    yield (
        "dynamic_partition",
        {
            "parts": _each("num_partitions", [1, 2, 8, 100, 4096], size=2 * M),
            "skew": _each("skew", SKEWS, size=2 * M),
            "row width": _each("data", rows),
        },
    )
    for order in ({}, {"unsorted": True}):
        yield (
            "dynamic_stitch",
            {
                "parts": _each("list_length", [1, 2, 8, 100, 1024], size=2 * M, **order),
                "row width": [{"data": [count // 8, width], **order} for count, width in rows],
            },
        )


def _sparse_ops() -> Iterator[tuple[str, dict[str, list[dict]]]]:
    for op in ("sparse_minimum", "sparse_maximum", "sparse_add"):
        yield op, _sparse("a")
    yield "sparse_add", {"density": _each("density", DENSITIES, a=SQUARE, layout="dense")}
    yield "to_dense", {"density": _each("density", DENSITIES, x=SQUARE)}
    yield "to_dense", {"unsorted": _each("layout", ["csr", "coo"], x=SQUARE, unsorted=True)}
    for op in ("sparse_fill_empty_rows", "sparse_reorder", "sparse_reset_shape"):
        yield op, _sparse("x")
    yield "sparse_merge", _sparse("ids")
    for axis in (0, 1):
        yield "sparse_concat", _sparse("tensors", axis=axis)
        yield "sparse_reduce_sum", _sparse("x", axes=[axis])
    yield "sparse_concat", {"parts": _each("list_length", [2, 16, 256], size=M, axis=1)}
    for adjoint in ({}, {"adjoint_a": True}):
        yield "sparse_dense_matmul", _sparse("a", **adjoint)
        for form in ({}, {"layout": "coo", "unsorted": True}):
            columns = [[20000, count] for count in (1, 2, 7, 16, 100)]
            yield (
                "sparse_dense_matmul",
                {"columns": _each("b", columns, a=WIDE, size=M, **adjoint, **form)},
            )


def all_series(dtypes_of: Mapping[str, Iterable[str]]) -> list[Series]:
    """`dtypes_of` names each op, with the dtypes that it takes."""
    varied = [*_dense(), *_products(), *_sparse_ops()]
    for op, dtypes in dtypes_of.items():
        largest = LARGEST_SPARSE if op.startswith("sparse_") else LARGEST.get(op, 10 * N)
        sizes = [size for size in SIZES if 2 * size <= largest]
        varied.append((op, {"size": _each("size", [*sizes, largest])}))
        varied.append((op, {"dtype": _each("dtype", dtypes, **DTYPE_SHAPES.get(op, {"size": M}))}))
    return [
        Series(varies, [Case(op, **USUAL.get(op, {}) | keywords) for keywords in cases])
        for op, series in varied
        for varies, cases in series.items()
    ]
