"""What is timed on a GPU, by the target that it serves."""

import dataclasses
import enum

import tensord

from ..cases import FUSED, SEARCH, TABLE, Case


class Group(str, enum.Enum):
    IRREGULAR = "irregular"
    STREAMING = "memory-bound"
    GEMM = "GEMM"
    FUSED = "fused"
    SEARCH = "search"


_IRREGULAR_OPS = ("histc", "bincount", "scatter_add", "nonzero", "dynamic_", "sparse_")
# Several times the cache of a large GPU, which holds most of an operand of the CPU's table.
_LARGE = [8192, 8192]

CASES = {
    Group.IRREGULAR: [case for case in TABLE if case.op.startswith(_IRREGULAR_OPS)],
    Group.STREAMING: [
        Case("broadcast_add", "add, 2^26", x=[2**26]),
        Case("broadcast_add", "broadcast add, 2^26, axes 0 and 2", x=[64, 128] * 2, axes=[0, 2]),
        Case("flip", "flip, 8192^2, axis 1", x=_LARGE, axes=[1]),
        Case("ger", "ger, 8192", a=[8192], b=[8192]),
        Case("mv", "mv, 8192^2", a=_LARGE),
        *(Case(op, f"{op}, 2^26", size=2**26) for op in ("exp", "gelu", "sin", "tanh", "where")),
    ],
    Group.GEMM: [
        *(case for case in TABLE if case.op in ("mm", "bmm")),
        Case("mm", "mm, 4096^3", a=[4096] * 2, b=[4096] * 2),
        Case("mm", "mm, 4096^3, float16", a=[4096] * 2, b=[4096] * 2, dtype="float16"),
        Case("mm", "mm, 2048^3, float64", a=[2048] * 2, b=[2048] * 2, dtype="float64"),
    ],
    Group.FUSED: FUSED,
    Group.SEARCH: SEARCH[:2],
}


def shrunk(recipe: tensord.Recipe) -> tensord.Recipe:
    """For a rehearsal. Sizes that were equal stay so."""
    shapes = {name: [2 * n.bit_length() for n in shape] for name, shape in recipe.shapes.items()}
    return dataclasses.replace(recipe, shapes=shapes, size=recipe.size and 100)
