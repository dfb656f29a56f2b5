"""What the tests know of an op, and how they compare results."""

import dataclasses
from collections.abc import Callable

import ml_dtypes
import numpy as np
from drawing import BFLOAT16, BOOL, COMPLEXES, FLOAT16, FLOATS, INTEGERS

from tensord import Sparse


@dataclasses.dataclass(frozen=True)
class Record:
    # Takes a Draw and returns the op's arguments by name.
    arguments: Callable
    # Takes those arguments and returns the right result, worked out in NumPy from the op's rule.
    reference: Callable
    dtypes: list
    # The same op in PyTorch or SciPy. It returns None for arguments where their rule differs.
    peer: Callable | None = None
    # Whether the operands may have different dtypes.
    promotes: bool = False
    # Whether the op adds floats, or picks between equal ones, so that their order may change
    # rounding and the sign of a zero.
    sums: bool = False
    # How far an op that approximates may be off. test_accuracy.py has the close bounds.
    ulps: float = 0


def promote(*operands):
    """NumPy's promotion of arrays and Python numbers, with bfloat16 ranked beside float16."""
    dtypes = [x.dtype for x in operands if hasattr(x, "dtype")]
    weak = [x for x in operands if not hasattr(x, "dtype")]
    result = np.result_type(*(FLOAT16 if dtype == BFLOAT16 else dtype for dtype in dtypes), *weak)
    if result == FLOAT16 and BFLOAT16 in dtypes:
        return np.dtype(np.float32) if FLOAT16 in dtypes else BFLOAT16
    return result


def widen(x, dtype):
    """`x` converted to `dtype`, and held in a type that is wide enough to sum it."""
    wide = np.float64 if dtype in FLOATS else np.complex128 if dtype in COMPLEXES else dtype
    if not hasattr(x, "dtype"):
        return np.asarray(x, wide).astype(dtype).astype(wide)
    return (x.astype(np.float32) if x.dtype == BFLOAT16 else x).astype(dtype).astype(wide)


def assert_same(actual, expected, sums=False, rough=False):
    """Requires equal values. Unless the op `sums`, zeros must have the same sign too."""
    if isinstance(expected, list):
        assert isinstance(actual, list)
        for one, other in zip(actual, expected, strict=True):
            assert_same(one, other, sums, rough)
        return
    assert type(actual) is type(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if isinstance(expected, Sparse):
        assert actual.layout == expected.layout
        for name, part in expected.parts().items():
            assert_same(actual.parts()[name], part, sums, rough)
    elif actual.tobytes() == expected.tobytes():
        return
    elif expected.dtype == BOOL or expected.dtype in INTEGERS:
        np.testing.assert_array_equal(actual, expected)
    else:
        _assert_same_floats(actual, expected, sums, rough)


def _assert_same_floats(actual, expected, sums, rough):
    dtype = expected.dtype
    actual, expected = widen(actual, dtype), widen(expected, dtype)
    epsilon = float(ml_dtypes.finfo(dtype).eps)
    if sums and rough:
        # Rounding follows the terms, which cancellation can leave larger than the result.
        scale = max(np.abs(expected).max(initial=0), 30)
        steps = 2 if dtype.itemsize == 2 else 500
        np.testing.assert_allclose(actual, expected, rtol=0, atol=steps * epsilon * scale)
    elif rough and dtype in COMPLEXES:
        finite = np.isfinite(expected)
        np.testing.assert_allclose(actual[finite], expected[finite], rtol=4 * epsilon, atol=1e-30)
    else:
        for part in (np.real, np.imag):
            np.testing.assert_array_equal(part(actual), part(expected))
            zeros = part(expected) == 0
            if not sums:
                signs = [np.signbit(part(x)[zeros]) for x in (actual, expected)]
                np.testing.assert_array_equal(*signs, err_msg="the signs of zeros")
