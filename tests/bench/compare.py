"""Decides whether a peer computed the same result as tensord."""

import numpy as np

from .operands import Sparse

# Of the largest magnitude in the result, since sums in another order round differently.
TOLERANCE = {"float16": 1e-2, "float32": 1e-3, "float64": 1e-9}
# Peers find a value's bin in float32, so a few values land next door.
HISTC_TOLERANCE = 0.05


def difference(ours, theirs, tolerance: float = 0) -> str | None:
    """Describes how two results differ, or returns None. Integers must be within `tolerance`."""
    if isinstance(ours, list):
        if len(ours) != len(theirs):
            return f"{len(ours)} results against {len(theirs)}"
        found = (difference(a, b, tolerance) for a, b in zip(ours, theirs, strict=True))
        return next(filter(None, found), None)
    if type(ours) is not type(theirs):
        return f"{type(ours).__name__} against {type(theirs).__name__}"
    if tuple(ours.shape) != tuple(theirs.shape):
        return f"shape {tuple(ours.shape)} against {tuple(theirs.shape)}"
    if isinstance(ours, Sparse):
        return difference(_entries(ours), _entries(theirs))
    if np.array_equal(ours, theirs):
        return None
    if ours.dtype.kind in "fc":
        tolerance = TOLERANCE[ours.real.dtype.name]
    elif not tolerance:
        return f"{np.count_nonzero(ours != theirs)} of {ours.size} elements differ"
    same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    error = np.abs(ours[~same] - theirs[~same]).max(initial=0)
    scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    return None if error <= tolerance * scale else f"off by {error:.3g} in values up to {scale:.3g}"


def op_difference(op: str, ours, theirs) -> str | None:
    """Allows for what two right results of this op may differ in."""
    if op == "search":  # Rows with nearly equal scores may swap.
        ours, theirs = ([scores, np.sort(rows)] for scores, rows in (ours, theirs))
    return difference(ours, theirs, HISTC_TOLERANCE if op == "histc" else 0)


def _entries(x: Sparse) -> list[np.ndarray]:
    """The flat positions and values, without the zeros that only some libraries keep."""
    stored = x.values != 0
    return [np.ravel_multi_index(tuple(x.indices.T), x.shape)[stored], x.values[stored]]
