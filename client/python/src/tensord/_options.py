"""The options that every call takes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import _wire
from ._arrays import as_float, as_ints, describe
from ._catalog import as_str
from ._errors import ArgumentError
from ._resident import Resident
from ._schema import SCHEMA, field_number, pb

_PRIORITIES = SCHEMA.enum("Priority")
_RAW = SCHEMA.enum("Encoding")["raw"]
_OPTIONS = field_number(pb.UnaryRequest, "options")

# Each result that is not inline costs a round trip, and a list may hold thousands.
_MAX_INLINE_LIST_BYTES = 64 << 20


class Options(NamedTuple):
    """The keyword-only options of an op. `Client` describes them."""

    device: str | None = None
    keep: bool | None = None
    out: Any = None
    if_version: Any = None
    priority: str | None = None
    allow_tf32: bool | None = None
    merge: bool | None = None
    lease: float | None = None
    timeout: float | None = None

    def changed(self, changes: dict[str, Any], known: Sequence[str] = ()) -> "Options":
        """`known` are the options that may change; by default, all."""
        known = known or self._fields
        if unknown := changes.keys() - known:
            raise ArgumentError(f"there is no option {min(unknown)!r}, only {', '.join(known)}")
        return self._replace(**changes) if changes else self

    def plain_fields(self) -> dict[str, Any]:
        """The fields of CallOptions that do not say where the results go."""
        return option_fields(**{name: getattr(self, name) for name in _FIELDS})


NO_OPTIONS = Options()


def _priority(value: Any) -> int:
    if as_str(value) not in _PRIORITIES:
        raise ArgumentError(f"expected one of {', '.join(_PRIORITIES)}, not {describe(value)}")
    return _PRIORITIES[value]


_FIELDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "device": ("device", as_str),
    "priority": ("priority", _priority),
    "lease": ("lease_seconds", as_float),
    "allow_tf32": ("allow_tf32", bool),
    "merge": ("merge", bool),
}


def option_fields(**options: Any) -> dict[str, Any]:
    """The message fields for those options, named as in _FIELDS, that are not None."""
    fields = {}
    for name, value in options.items():
        if value is not None:
            field, convert = _FIELDS[name]
            try:
                fields[field] = convert(value)
            except ArgumentError as error:
                raise ArgumentError(f"{name}: {error}") from None
    return fields


def read_targets(
    out: Any, if_version: Any, handle_of: Callable[[Resident], str] = lambda tensor: tensor.handle
) -> tuple[list[Resident], list[Any]]:
    """The tensors that `out` names, and their Target messages."""
    if out is None:
        raise ArgumentError("if_version needs out, the resident tensor whose version it is")
    tensors = list(out) if isinstance(out, (list, tuple)) else [out]
    if not tensors or not all(isinstance(tensor, Resident) for tensor in tensors):
        raise ArgumentError(f"out takes resident tensors, one for each result, not {describe(out)}")
    versions: list[Any] = [None] * len(tensors) if if_version is None else as_ints(if_version)
    if len(versions) != len(tensors):
        raise ArgumentError(f"if_version has {len(versions)} versions for {len(tensors)} in out")
    pairs = zip(tensors, versions, strict=True)
    return tensors, [pb.Target(handle=handle_of(t), if_version=version) for t, version in pairs]


def encode_options(keep: bool, returns_list: bool, handle: str | None, **fields: Any) -> bytes:
    """The `options` field of an op's request. For a list, `handle` is a prefix."""
    options = pb.CallOptions(keep=keep, keep_if_large=True, encoding=_RAW, **fields)
    if returns_list:
        options.max_inline_bytes = _MAX_INLINE_LIST_BYTES
        options.handle_prefix = handle or ""
    elif handle is not None:
        options.handles.append(handle)
    return options_field(options)


def options_field(options: Any) -> bytes:
    """A CallOptions message as a field, which has one number in every request."""
    return _wire.field(_OPTIONS, options.SerializeToString())


# Calls with inline results pass on their unused handle, so they all have the same options.
encode_usual_options = functools.lru_cache(maxsize=256)(encode_options)
