"""Records of the elementwise ops."""

import functools

import numpy as np
from drawing import ALL_DTYPES, BFLOAT16, BOOL, COMPLEXES, FLOATS, INTEGERS, NUMBERS, REALS
from exact_math import BINARY, FUNCTIONS, exact
from record import Record, promote, widen

ORDERED = [BOOL, *REALS]
BITS = [BOOL, *INTEGERS]
X, AB = ("x",), ("a", "b")


def draw_operands(names, d):
    shape = d.shape(d.rank())
    # Libraries differ on complex arithmetic that overflows.
    tame = d.dtype in COMPLEXES or d.other_dtype in COMPLEXES
    operands = {}
    for position, name in enumerate(names):
        own = shape
        if len(names) > 1 and d.chance(0.3):
            own = [d.pick([n, n, 1]) for n in shape][d.int(0, len(shape)) :]
        operands[name] = d.dense(own, other=position > 0, summed=tame)
    if len(names) > 1 and d.chance(0.15):
        operands[names[-1]] = d.scalar(d.other_dtype if d.dtype == BOOL else d.dtype)
    return operands


def as_dtype(x, dtype):
    """bfloat16 is held in float32, where NumPy has every function."""
    return widen(x, dtype).astype(np.float32 if dtype == BFLOAT16 else dtype)


def plain(function, *operands):
    dtype = promote(*operands)
    result = np.asarray(function(*(as_dtype(x, dtype) for x in operands)))
    return result.astype(dtype) if dtype == BFLOAT16 and result.dtype != BOOL else result


def float_dtype(*operands):
    """Each integer tensor goes to the narrowest float that holds it."""
    lifted = [
        promote(x, np.float16(0)) if np.result_type(x).kind in "biu" else x.dtype
        for x in operands
        if hasattr(x, "dtype")
    ]
    if (dtype := promote(*operands)) in FLOATS + COMPLEXES:
        return dtype
    if len(lifted) < len(operands):  # An integer scalar has turned bool into int64.
        return np.result_type(dtype, np.float16)
    return np.result_type(*lifted)


def in_floats(function, *operands):
    dtype = float_dtype(*operands)
    return np.asarray(function(*(widen(x, dtype).astype(dtype) for x in operands))).astype(dtype)


def approximated(name, *operands):
    return in_floats(functools.partial(exact, name), *operands)


def compared(function, a, b):
    """NumPy compares integers exactly."""
    if all(np.result_type(x).kind in "biu" for x in (a, b)):
        return np.asarray(function(a, b))
    return plain(function, a, b)


def bitwise(function, a, b):
    return None if promote(a, b) not in BITS else plain(function, a, b)


def divide(a, b):
    dtype = promote(a, b)
    return plain(np.divide, *(widen(x, np.dtype(float)) if dtype in BITS else x for x in (a, b)))


def power(a, b):
    dtype = promote(a, b)
    if dtype not in INTEGERS:
        # NumPy's special cases of complex zeros are its own.
        zeros = dtype in COMPLEXES and not np.all(a)
        return (
            None
            if zeros
            else approximated("pow", widen(a, dtype).astype(dtype), widen(b, dtype).astype(dtype))
        )
    a, b = as_dtype(a, dtype), as_dtype(b, dtype)
    inverse = np.where(np.abs(a) == 1, np.power(a, b % 2), 0)
    return np.where(b < 0, inverse, np.power(a, np.maximum(b, 0))).astype(dtype)


def nextafter(a, b):
    return np.where(a == b, b, np.nextafter(a, b))


def cast_arguments(d):
    dtypes = [BOOL, *COMPLEXES] if d.dtype in COMPLEXES else ALL_DTYPES
    x = d.dense(d.shape(d.rank()), summed=False)
    if d.dtype in FLOATS:
        d.sprinkle(
            x, [sign * 2.0**bits for sign in (-1, 1) for bits in (7, 8, 15, 16, 31, 32, 63, 64)]
        )
    return {"x": x, "dtype": d.pick(dtypes)}


def cast(x, dtype):
    if x.dtype in FLOATS and dtype in INTEGERS:
        info = np.iinfo(dtype)
        inside = np.clip(np.nan_to_num(widen(x, x.dtype).astype(np.longdouble)), info.min, info.max)
        return np.asarray(inside).astype(dtype)
    return widen(x, x.dtype).astype(dtype)


def where(condition, a, b):
    dtype = promote(a, b)
    return np.where(condition != 0, as_dtype(a, dtype), as_dtype(b, dtype)).astype(dtype)


def _record(names, reference, dtypes, **rest):
    def by_name(**operands):
        result = reference(*(operands[name] for name in names))
        return None if result is None else np.array(result)

    arguments = functools.partial(draw_operands, names)
    return Record(arguments, by_name, dtypes, promotes=len(names) == 2, **rest)


def _numpy(name, names, dtypes, way=plain, function=None, **rest):
    return name, _record(
        names, functools.partial(way, function or getattr(np, name)), dtypes, **rest
    )


def _logical(function, *operands):
    return function(*(np.asarray(x) != 0 for x in operands))


_REAL_ONLY = {"erf", "gelu", "rsqrt", "sigmoid", "silu", "atan2", "hypot", "logaddexp"}
_KEEP_INTEGERS = {
    "abs",
    "add",
    "divide",
    "multiply",
    "pow",
    "reciprocal",
    "sign",
    "square",
    "subtract",
}
_EXACT = dict(
    [
        *(_numpy(name, X, REALS) for name in ("ceil", "floor", "trunc")),
        *(_numpy(name, X, NUMBERS) for name in ("conj", "negative", "positive", "round")),
        *(_numpy(name, X, ALL_DTYPES) for name in ("imag", "isfinite", "isinf", "isnan", "real")),
        *(_numpy(name, AB, ALL_DTYPES, compared) for name in ("equal", "not_equal")),
        *(
            _numpy(f"{side}{end}", AB, ORDERED, compared)
            for side in ("less", "greater")
            for end in ("", "_equal")
        ),
        *(_numpy(f"logical_{name}", AB, ALL_DTYPES, _logical) for name in ("and", "or", "xor")),
        *(_numpy(name, AB, ORDERED, sums=True) for name in ("maximum", "minimum")),
        *(_numpy(name, AB, REALS) for name in ("floor_divide", "remainder")),
        _numpy("logical_not", X, ALL_DTYPES, _logical),
        _numpy("signbit", X, ORDERED),
        _numpy("relu", X, ORDERED, function=lambda x: np.maximum(x, False), sums=True),
        _numpy("copysign", AB, ORDERED, in_floats),
        _numpy("nextafter", AB, ORDERED, in_floats, nextafter),
        _numpy(
            "clip",
            ("x", "min", "max"),
            ORDERED,
            function=lambda x, low, high: np.minimum(np.maximum(x, low), high),
            sums=True,
        ),
        ("where", _record(("condition", "a", "b"), where, ALL_DTYPES)),
    ]
)
# With the names of their operands.
EXACT_ON_FLOATS = {op: record.arguments.args[0] for op, record in _EXACT.items()}

RECORDS = _EXACT | dict(
    [
        *(
            _numpy(
                name,
                AB if name in BINARY else X,
                ORDERED if name in _REAL_ONLY else ALL_DTYPES,
                approximated,
                name,
                ulps=6,
            )
            for name in sorted(FUNCTIONS.keys() - _KEEP_INTEGERS)
        ),
        *(_numpy(f"bitwise_{name}", AB, BITS, bitwise) for name in ("and", "or", "xor")),
        *(_numpy(f"bitwise_{side}_shift", AB, INTEGERS, bitwise) for side in ("left", "right")),
        _numpy("bitwise_invert", X, BITS),
        _numpy("abs", X, ALL_DTYPES, ulps=2),
        _numpy("add", AB, ALL_DTYPES),
        _numpy("subtract", AB, NUMBERS),
        _numpy("multiply", AB, ALL_DTYPES, ulps=4),
        _numpy("square", X, NUMBERS, ulps=4),
        _numpy("sign", X, NUMBERS, ulps=4),
        _numpy("reciprocal", X, FLOATS + COMPLEXES, ulps=4),
        ("divide", _record(AB, divide, ALL_DTYPES, ulps=6)),
        ("pow", _record(AB, power, NUMBERS, ulps=300)),
        ("cast", Record(cast_arguments, cast, ALL_DTYPES)),
    ]
)
