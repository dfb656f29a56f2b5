"""Timing an op on the server, and seeded operands for it."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from google.protobuf import json_format
from numpy.typing import DTypeLike

from ._arrays import as_ints
from ._catalog import DTYPE, OPS, TENSOR, TENSOR_LIST, Op, Parameter, as_str, snake_case
from ._compiled import Compiled
from ._dtypes import DTYPE_NAMES, as_dtype
from ._errors import ArgumentError
from ._keeper import PREFIX_DIGITS
from ._options import option_fields
from ._program import RUN
from ._request import Request
from ._resident import described
from ._schema import PACKAGE, pb
from ._session import Session, new_handle

_SERVICE = f"/{PACKAGE}.BenchmarkService/"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recipe:
    """How the server makes an op's operands. The same recipe gives the same bits on any server.

    Attributes:
        size: About how many elements the largest tensor has; of a sparse one, how many entries.
        shapes: By operand, such as {"a": [8, 64]}. Those left out follow from the others.
        dtype: Of the values. Default: float32.
        index_dtype: Of indices. Default: int64.
        density: The share of elements that are stored, or nonzero.
        layout: Of sparse operands. Default: CSR for a matrix, else COO.
        unsorted: Shuffles sparse entries, and indices that would otherwise rise.
        skew: From 0 to 1; crowds indices and sparse entries towards the first positions.
        whole_slices: Makes the index of a gather or scatter vary along `axis` alone.
        list_length: The number of tensors in a list operand.
        seed: Any number that is not negative.
        parameters: The op's other parameters, such as {"axis": 1}.
    """

    size: int | None = None
    shapes: Mapping[str, Sequence[int]] = dataclasses.field(default_factory=dict)
    dtype: DTypeLike | None = None
    index_dtype: DTypeLike | None = None
    density: float | None = None
    layout: Literal["dense", "coo", "csr"] | None = None
    unsorted: bool | None = None
    skew: float = 0
    whole_slices: bool = False
    list_length: int | None = None
    seed: int = 0
    parameters: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def _plain(value: Any) -> Any:
    """Turns NumPy numbers, arrays and tuples into what JSON has."""
    return np.asarray(value).tolist()


def _dtype_value(dtype: Any) -> str:
    return f"DTYPE_{DTYPE_NAMES[as_dtype(dtype)]}".upper()


def _parameter_value(name: str, value: Any) -> Any:
    return DTYPE_NAMES[as_dtype(value)] if name == "dtype" else _plain(value)


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "shapes": lambda shapes: {name: {"values": as_ints(s)} for name, s in shapes.items()},
    "dtype": _dtype_value,
    "index_dtype": _dtype_value,
    "layout": lambda layout: "LAYOUT_" + as_str(layout).upper(),
    "parameters": lambda parameters: {n: _parameter_value(n, v) for n, v in parameters.items()},
}


def _recipe_message(recipe: Recipe | None) -> Any:
    message = pb.Recipe()
    if not isinstance(recipe, Recipe | None):
        raise ArgumentError(f"expected a tensord.Recipe, not {type(recipe).__name__}")
    for name, value in vars(recipe or Recipe()).items():
        try:
            if value is not None:
                json_format.ParseDict({name: _CONVERTERS.get(name, _plain)(value)}, message)
        except (json_format.ParseError, AttributeError, TypeError, ValueError) as error:
            raise ArgumentError(f"Recipe: {name}: {error}") from None
    return message


def _find_op(name: str) -> Op:
    if snake_case(as_str(name)) not in OPS:
        raise ArgumentError(f"there is no op {name!r}; list_ops() gives their names")
    return OPS[snake_case(name)]


def _in_order(op: Op, arguments: Mapping[str, Any]) -> tuple[Any, ...]:
    names = [parameter.name for parameter in op.parameters]
    required = {p.name for p in op.parameters if p.default_text is None}
    if unknown := arguments.keys() - names:
        raise ArgumentError(f"{op.rpc} has no {unknown.pop()!r}; it takes {', '.join(names)}")
    if missing := required - arguments.keys():
        raise ArgumentError(f"{op.rpc}: {min(missing)} is required")
    return tuple(arguments.get(name) for name in names)


def benchmark(
    session: Session,
    work: str | Compiled,
    operands: Recipe | Mapping[str, Any] | None,
    timeout: float | None,
    fields: dict[str, Any],
) -> Any:
    op = RUN if isinstance(work, Compiled) else _find_op(work)
    deadline = session.begin(timeout)
    try:
        request = pb.BenchmarkRequest(op=op.rpc, **fields)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"Benchmark: {error}") from None

    def send() -> Any:
        path = _SERVICE + "Benchmark"
        response = session.connection.call(path, request.SerializeToString(), deadline)
        return pb.BenchmarkResponse.FromString(response)

    own: Request
    if isinstance(work, Compiled):
        if not isinstance(operands, Mapping):
            raise ArgumentError("Benchmark: a compiled function needs its arguments, by name")
        own = work._bind((), dict(operands))[0]
    elif isinstance(operands, Mapping):
        own = Request(session, op, _in_order(op, operands))
    else:
        request.recipe.CopyFrom(_recipe_message(operands))
        return session.allocate(None, send)
    try:
        own.wait_for_operands()
        own.upload(fields.get("device"), deadline)
        request.request.type_url = "type.googleapis.com/" + op.request.DESCRIPTOR.full_name
        request.request.value = own.encode()
        return session.allocate(None, send)
    finally:
        own.drop_temporaries()


def _number(scalar: Any) -> Any:
    return getattr(scalar, scalar.WhichOneof("kind"))


def _argument(session: Session, parameter: Parameter, value: Any) -> Any:
    def operand(tensor: Any) -> Any:
        is_scalar = tensor.HasField("scalar")
        return _number(tensor.scalar) if is_scalar else described(session, tensor.resident)

    if parameter.kind is TENSOR:
        return operand(value)
    if parameter.kind is TENSOR_LIST:
        return [operand(tensor) for tensor in value]
    if parameter.kind is DTYPE:
        return DTYPE_NAMES[value]
    if isinstance(value, pb.Scalar):
        return _number(value)
    return value.values[:] if isinstance(value, pb.IntList) else value


def make_operands(
    session: Session, name: str, recipe: Recipe | None, timeout: float | None, **options: Any
) -> dict[str, Any]:
    op, prefix = _find_op(name), new_handle()[:PREFIX_DIGITS]
    fields = {"op": op.rpc, "recipe": _recipe_message(recipe), **option_fields(**options)}

    def call() -> dict[str, Any]:
        made = session.request(_SERVICE + "MakeOperands", timeout, handle_prefix=prefix, **fields)
        request = op.request.FromString(made.request.value)
        present = {field.name for field, _ in request.ListFields()}
        return {
            p.name: _argument(session, p, getattr(request, p.name))
            for p in op.parameters
            if p.name in present or p.default_text is None
        }

    return session.allocate(prefix, call)
