"""Writes the method of an op as Python source, for the running client and for its type stub."""

import textwrap
from collections.abc import Callable
from typing import Any

from ._catalog import Op, Parameter
from ._options import NO_OPTIONS, Options

# In the order of Options.
_OPTIONS = {
    "device": "str",
    "keep": "bool",
    "out": "Resident | Sequence[Resident]",
    "if_version": "int | Sequence[int]",
    "priority": "Priority",
    "allow_tf32": "bool",
    "merge": "bool",
    "lease": "float",
    "timeout": "float",
}


def _declaration(parameter: Parameter, typed: bool) -> str:
    declaration = parameter.name
    if typed:
        optional = parameter.default_text is not None and parameter.default is None
        declaration += f": {parameter.kind.annotation}{' | None' if optional else ''}"
    if parameter.default_text is not None:
        declaration += f" = {parameter.default!r}"
    return declaration


def signature(op: Op, typed: bool) -> str:
    """The first line of the method's definition."""
    parameters = [_declaration(parameter, typed) for parameter in op.parameters]
    options = [f"{n}: {t} | None = None" if typed else f"{n}=None" for n, t in _OPTIONS.items()]
    result = f" -> {'Results' if op.returns_list else 'Result'}" if typed else ""
    return f"def {op.name}({', '.join(['self', *parameters, '*', *options])}){result}:"


def docstring(op: Op) -> str:
    rule = op.rule + (" Returns a list." if op.returns_list else "")
    lines = [textwrap.fill(rule, 88), "", "Args:"]
    for parameter in op.parameters:
        text = f"{parameter.name}: {parameter.doc}"
        if parameter.default_text is not None and parameter.default is None:
            text += f" Default: {parameter.default_text}."
        lines.append(textwrap.fill(text, 88, initial_indent=" " * 4, subsequent_indent=" " * 8))
    return "\n".join([*lines, "", "`tensord.Client` describes the keyword-only options."])


def make_method(op: Op) -> Callable[..., Any]:
    """Compiling a real signature leaves argument binding, and its errors, to Python."""
    arguments = "".join(f"{parameter.name}, " for parameter in op.parameters)
    options = f"_none if {' is '.join(_OPTIONS)} is None else _Options({', '.join(_OPTIONS)})"
    body = f"return self._session.call(_op, ({arguments}), {options})"
    namespace: dict[str, Any] = {
        "_none": NO_OPTIONS,
        "_Options": Options,
        "_op": op,
        "__name__": "tensord",
        "__package__": __package__,
    }
    exec(compile(f"{signature(op, typed=False)} {body}", "<tensord op>", "exec"), namespace)
    method: Callable[..., Any] = namespace[op.name]
    method.__qualname__ = f"Client.{op.name}"
    method.__doc__ = docstring(op)
    return method
