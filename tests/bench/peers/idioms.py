"""What the peers' idioms have in common."""

import operator
from collections.abc import Callable
from functools import partial

from ..operands import Sparse

BROADCASTS = {
    "broadcast_add": operator.add,
    "broadcast_sub": operator.sub,
    "broadcast_mul": operator.mul,
    "broadcast_div": operator.truediv,
    "broadcast_rsub": lambda x, y: y - x,
    "broadcast_rdiv": lambda x, y: y / x,
}


class Ops(dict):
    """A peer's ops by name; as a decorator it adds a function."""

    def __call__(self, function: Callable) -> Callable:
        self[function.__name__] = function
        return function

    def add_broadcasts(self, idioms: Callable) -> Callable:
        """Adds `idioms(function, x, y, ...)` once for each arithmetic broadcast."""
        self.update({name: partial(idioms, function) for name, function in BROADCASTS.items()})
        return idioms


def spanning(x, axes: list[int] | None) -> tuple[list[int], list[int]]:
    """The order of axes, then the shape, that line `y` up with `axes` of `x`."""
    axes = range(x.ndim) if axes is None else axes
    order = sorted(range(len(axes)), key=axes.__getitem__)
    return order, [size if axis in axes else 1 for axis, size in enumerate(x.shape)]


def target(x, copy: Callable, in_place: bool) -> Callable:
    """Gives the tensor that an update writes to: a new copy of `x` each time, or always one."""
    if not in_place:
        return lambda: copy(x)
    own = copy(x)
    return lambda: own


def prepared(x: Sparse, convert: Callable) -> Callable:
    """Converts canonical input now, for free; input that needs sorting is converted when timed."""
    if not x.canonical:
        return convert
    converted = convert()
    return lambda: converted
