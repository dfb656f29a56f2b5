"""Python's operators, for resident tensors and for the symbols of a trace."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._session import Session
from ._sparse import family_of

_Binary = Callable[["Operators", Any], Any]

_SAME_NAMES = (
    "add subtract multiply divide floor_divide remainder matmul bitwise_and bitwise_or bitwise_xor "
    "less less_equal greater greater_equal equal not_equal"
)
_OPS_OF_UFUNCS = {name: name for name in _SAME_NAMES.split()} | {
    "true_divide": "divide",
    "power": "pow",
    "left_shift": "bitwise_left_shift",
    "right_shift": "bitwise_right_shift",
}


def _apply(name: str, tensor: "Operators", *arguments: Any, **options: Any) -> Any:
    # An op method needs nothing of its client but the session.
    return getattr(tensor._session.ops, name)(tensor, *arguments, **options)


def _forward(name: str) -> _Binary:
    return lambda self, other: _apply(name, self, self, other)


def _reflected(name: str) -> _Binary:
    return lambda self, other: _apply(name, self, other, self)


def _in_place(name: str) -> _Binary:
    return lambda self, other: _apply(name, self, self, other, out=self)


def _arithmetic(name: str) -> tuple[_Binary, _Binary, _Binary]:
    return _forward(name), _reflected(name), _in_place(name)


def _local(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Operators) else value


def _is_operand(value: Any) -> bool:
    return (
        family_of(value) is not None
        or isinstance(value, (int, float, complex, list, tuple))
        or hasattr(type(value), "__array__")
    )


class Operators:
    __slots__ = ()
    _session: Session

    __add__, __radd__, __iadd__ = _arithmetic("add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_divide")
    __mod__, __rmod__, __imod__ = _arithmetic("remainder")
    __pow__, __rpow__, __ipow__ = _arithmetic("pow")
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic("matmul")
    __and__, __rand__, __iand__ = _arithmetic("bitwise_and")
    __or__, __ror__, __ior__ = _arithmetic("bitwise_or")
    __xor__, __rxor__, __ixor__ = _arithmetic("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("bitwise_right_shift")
    __lt__ = _forward("less")
    __le__ = _forward("less_equal")
    __gt__ = _forward("greater")
    __ge__ = _forward("greater_equal")
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Any:
        return _apply("equal", self, self, other) if _is_operand(other) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return _apply("not_equal", self, self, other) if _is_operand(other) else NotImplemented

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        """An operator with an array on its left runs on the server; NumPy does all else."""
        name = _OPS_OF_UFUNCS.get(ufunc.__name__)
        if name and method == "__call__" and not keywords and not isinstance(inputs[0], Operators):
            return _apply(name, self, *inputs)
        if any(isinstance(target, Operators) for target in keywords.get("out", ())):
            return NotImplemented
        keywords = {key: _local(value) for key, value in keywords.items()}
        return getattr(ufunc, method)(*map(_local, inputs), **keywords)

    def __neg__(self) -> Any:
        return _apply("negative", self, self)

    def __pos__(self) -> Any:
        return _apply("positive", self, self)

    def __abs__(self) -> Any:
        return _apply("abs", self, self)

    def __invert__(self) -> Any:
        return _apply("bitwise_invert", self, self)

    def astype(self, dtype: DTypeLike) -> Any:
        """The op `cast`."""
        return _apply("cast", self, self, dtype)
