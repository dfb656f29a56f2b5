"""Reads what users pass as arrays and numbers, exactly or not at all."""

import operator
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from ._dtypes import bfloat16, dtype_number
from ._errors import ArgumentError

Array = npt.NDArray[Any]


def as_array(value: Any) -> Array:
    """Returns `value` as an array of a supported dtype, sharing its memory where it can."""
    array = value if type(value) is np.ndarray else _convert(value)
    dtype_number(array.dtype)
    return array


def is_weak_scalar(value: Any) -> bool:
    """Whether it is a Python number. Some NumPy scalars inherit from those, but have a dtype."""
    return isinstance(value, (int, float, complex)) and not isinstance(value, np.generic)


def as_int(value: Any) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ArgumentError(f"expected an integer, not {describe(value)}") from None
    if not -(2**63) <= number < 2**63:
        raise ArgumentError("the integer does not fit in int64")
    return number


def as_ints(value: Any) -> list[int]:
    """Reads a sequence of integers, or one integer as a list of one."""
    if isinstance(value, (list, tuple)) or np.iterable(value):
        return [as_int(item) for item in value]
    return [as_int(value)]


def as_number(value: Any) -> bool | int | float | complex:
    """Reads a Python number, a NumPy scalar or a tensor of rank 0."""
    if isinstance(value, (int, float, complex)):
        return value
    array = as_array(value) if hasattr(value, "shape") else None
    if array is None or array.ndim != 0:
        raise ArgumentError(f"expected a number, not {describe(value)}")
    number: bool | int | float | complex = array.item()
    return number


def as_float(value: Any) -> float:
    number = as_number(value)
    if isinstance(number, complex):
        raise ArgumentError(f"expected a real number, not {describe(value)}")
    try:
        return float(number)
    except OverflowError:
        raise ArgumentError("the integer does not fit in float64") from None


def describe(value: Any) -> str:
    """A short account of a wrong argument."""
    if value is None or isinstance(value, (int, float, complex, str)):
        return f"{value!r:.40}"
    return f"a value of type {type(value).__name__}"


def _convert(value: Any) -> Array:
    if isinstance(value, (np.ndarray, np.generic)):
        _refuse_masked(value)
        return np.asarray(value)
    if isinstance(value, (list, tuple)):
        return _from_list(value)
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return _from_torch(torch, value)
    if hasattr(value, "__dlpack__"):
        try:
            return np.from_dlpack(value)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            # __array__ may manage what DLPack cannot, such as bfloat16 or another device.
            if not hasattr(value, "__array__"):
                raise ArgumentError(f"NumPy cannot read it through DLPack: {error}") from error
    array = _from_anything(value)
    if array.ndim == 0 and array.dtype.kind in "OSU":
        raise ArgumentError(f"expected a tensor, not {describe(value)}")
    return array


def _from_anything(value: Any) -> Array:
    try:
        array = np.asanyarray(value)
    except (RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"NumPy cannot read it as an array: {error}") from error
    _refuse_masked(array)
    return np.asarray(array)


def _from_list(value: Any) -> Array:
    array = _from_anything(value)
    _refuse_masked_rows(value, array.ndim)
    # NumPy rounds a list of integers to float64 when some need uint64 and others fit int64.
    rounded = array.dtype == np.float64 and bool((array >= 2.0**63).any())
    if (rounded or array.dtype == object) and all(isinstance(v, int) for v in _leaves(value)):
        if not all(0 <= v < 2**64 for v in _leaves(value)):
            raise ArgumentError("its integers fit in neither int64 nor uint64")
        return np.array(value, np.uint64)
    return array


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _refuse_masked(value: Any) -> None:
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ArgumentError("it has masked elements; choose their value with .filled(value)")


def _refuse_masked_rows(value: Any, rank: int) -> None:
    if not isinstance(value, (list, tuple)):
        _refuse_masked(value)
    elif rank > 1:
        for row in value:
            _refuse_masked_rows(row, rank - 1)


def _from_torch(torch: Any, tensor: Any) -> Array:
    try:
        if tensor.dtype == torch.bfloat16:
            bits = tensor.detach().resolve_neg().view(torch.int16)
            return np.asarray(bits.numpy(force=True)).view(bfloat16())
        return np.asarray(tensor.numpy(force=True))
    except (RuntimeError, TypeError) as error:
        raise ArgumentError(f"NumPy cannot read this torch tensor: {error}") from error
