"""The elementwise ops, which each peer has under much the same names."""

from collections.abc import Callable, Mapping

from .idioms import Ops

UNARY = """
    abs acos acosh asin asinh atan atanh bitwise_invert ceil conj cos cosh erf exp expm1 floor gelu
    imag isfinite isinf isnan log log10 log1p log2 logical_not negative positive real reciprocal
    relu round rsqrt sigmoid sign signbit silu sin sinh sqrt square tan tanh trunc
""".split()  # noqa: SIM905
BINARY = """
    add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign
    divide equal floor_divide greater greater_equal hypot less less_equal logaddexp logical_and
    logical_or logical_xor maximum minimum multiply nextafter not_equal pow remainder subtract
""".split()  # noqa: SIM905

# Five ops each, on a library's namespace.
CHAINS = {
    "relu(x * y + 1) * x - 0.5": lambda ops, x, y: ops.relu(x * y + 1) * x - 0.5,
    "tanh(x * y + 1) * x - 0.5": lambda ops, x, y: ops.tanh(x * y + 1) * x - 0.5,
}


def add_elementwise(ops: Ops, library: object, special: Mapping[str, Callable]) -> None:
    """Adds each op that is among `special`, or else that `library` has."""

    def add(name: str, function: Callable) -> None:
        def idioms(**operands):
            yield name, lambda: function(*operands.values())

        ops[name] = idioms

    for name in [*UNARY, *BINARY, "cast", "clip", "where"]:
        if function := special.get(name) or getattr(library, name, None):
            add(name, function)
