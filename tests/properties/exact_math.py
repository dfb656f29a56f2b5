"""The inexact functions, worked out with more bits than their operands, and errors in ULPs."""

import ml_dtypes
import mpmath
import numpy as np
import scipy.special
from drawing import COMPLEXES

# On x86 it has 11 more bits than float64, and on ARM 60.
WIDE = np.longdouble


def _with_mpmath(function):
    """Neither NumPy nor SciPy has these past float64."""

    def one(x):
        if not np.isfinite(x) or x == 0:
            return WIDE(np.nan)
        with mpmath.workprec(100):
            return WIDE(mpmath.nstr(function(mpmath.mpf(float(x))), 25))

    return np.vectorize(one, otypes=[WIDE])


def _erf(x):
    rough = scipy.special.erf(x.astype(np.float64))
    if x.dtype != WIDE:
        return rough
    exact = _with_mpmath(mpmath.erf)(np.clip(x, -10, 10))
    return np.where(np.isnan(exact), rough, exact)


def _normal_cdf(x):
    rough = scipy.special.ndtr(x.astype(np.float64))
    if x.dtype != WIDE:
        return rough
    exact = _with_mpmath(mpmath.ncdf)(np.clip(x, -50, 50))
    return np.where(np.isnan(exact) | (x < -50), rough, exact)


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _gated(gate):
    """The limit at minus infinity is -0."""
    return lambda x: np.where(x == -np.inf, -0.0, x * gate(x))


def _log1p(x):
    if x.dtype.kind != "c":
        return np.log1p(x)
    # NumPy's own loses the real part near 0.
    small = np.log1p(x.real * (2 + x.real) + x.imag**2) / 2 + 1j * np.arctan2(x.imag, 1 + x.real)
    shifted = x.copy()
    shifted.real += 1
    return np.where(np.abs(x) < 0.5, small, np.log(shifted))


def _expm1(x):
    # NumPy multiplies an infinite size by a sine of 0.
    return np.where(x.imag == 0, np.expm1(x.real), np.expm1(x))


UNARY = {
    "abs": np.abs,
    "acos": np.acos,
    "acosh": np.acosh,
    "asin": np.asin,
    "asinh": np.asinh,
    "atan": np.atan,
    "atanh": np.atanh,
    "cos": np.cos,
    "cosh": np.cosh,
    "erf": _erf,
    "exp": np.exp,
    "expm1": _expm1,
    "gelu": _gated(_normal_cdf),
    "log": np.log,
    "log10": np.log10,
    "log1p": _log1p,
    "log2": np.log2,
    "reciprocal": np.reciprocal,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": _sigmoid,
    "sign": np.sign,
    "silu": _gated(_sigmoid),
    "sin": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "square": np.square,
    "tan": np.tan,
    "tanh": np.tanh,
}
BINARY = {
    "add": np.add,
    "atan2": np.atan2,
    "divide": np.divide,
    "hypot": np.hypot,
    "logaddexp": np.logaddexp,
    "multiply": np.multiply,
    "pow": np.pow,
    "subtract": np.subtract,
}
FUNCTIONS = UNARY | BINARY


def widened(x):
    if x.dtype in COMPLEXES:
        return x.astype(np.clongdouble)
    return x.astype(WIDE if x.dtype == np.float64 else np.float64)


def exact(name, *operands):
    with np.errstate(all="ignore"):
        return np.asarray(FUNCTIONS[name](*map(widened, operands)))


def ulps(actual, exact, least_size=0):
    """The errors, in units of the last place of the exact value; infinite for a wrong NaN.

    A complex error is a distance, in the last places of the magnitude.
    """
    info = ml_dtypes.finfo(actual.dtype)
    with np.errstate(all="ignore"):
        wide = widened(actual).astype(np.result_type(exact, np.float64))
        size = np.clip(np.maximum(np.abs(exact), least_size), float(info.tiny), float(info.max))
        unit = np.ldexp(np.ones_like(size), np.frexp(size)[1] - 1 - info.nmant)
        # Infinity stands one place past the greatest number.
        limit = np.ldexp(size.dtype.type(1), info.maxexp)
        parts = [
            np.where(
                np.isnan(part(wide)) & np.isnan(part(exact)),
                0,
                np.clip(part(wide), -limit, limit) - np.clip(part(exact), -limit, limit),
            )
            for part in (np.real, np.imag)
        ]
        distance = np.hypot(*parts)
        errors = np.where(distance == 0, 0, distance / unit)
    return np.nan_to_num(errors.astype(np.float64), nan=np.inf, posinf=np.inf)
