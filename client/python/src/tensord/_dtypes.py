"""NumPy dtypes and their numbers on the wire."""

import contextlib
import functools
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._schema import SCHEMA

_NUMBERS = SCHEMA.enum("DType")
DTYPE_NAMES = {number: name for name, number in _NUMBERS.items()}


@functools.lru_cache(maxsize=256)
def dtype_number(dtype: np.dtype[Any]) -> int:
    """The wire number of `dtype`, whatever its byte order."""
    if dtype.name not in _NUMBERS:
        raise ArgumentError(
            f"dtype {dtype} is not supported; convert it to one of {', '.join(_NUMBERS)}"
        )
    return _NUMBERS[dtype.name]


def as_dtype(value: Any) -> int:
    """The wire number of what NumPy takes for a dtype, or of "bfloat16"."""
    if isinstance(value, str) and value in _NUMBERS:
        return _NUMBERS[value]
    # NumPy would read None as float64.
    if value is not None:
        with contextlib.suppress(TypeError, ValueError):
            value = np.dtype(value)
    if not isinstance(value, np.dtype):
        raise ArgumentError(f"expected a dtype, one of {', '.join(_NUMBERS)}, not {value!r:.40}")
    return dtype_number(value)


@functools.cache
def numpy_dtype(number: int) -> np.dtype[Any]:
    """The little-endian dtype with that wire number."""
    name = DTYPE_NAMES[number]
    return bfloat16() if name == "bfloat16" else np.dtype(np.dtype(name).newbyteorder("<").str)


def bfloat16() -> np.dtype[Any]:
    try:
        import ml_dtypes
    except ImportError:
        raise ImportError("NumPy needs ml_dtypes for bfloat16: pip install ml_dtypes") from None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype
