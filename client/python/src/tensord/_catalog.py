"""The ops, as the descriptors and their comments declare them."""

import dataclasses
import json
import re
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf import descriptor_pb2

from ._arrays import as_float, as_int, as_ints, as_number, describe
from ._dtypes import as_dtype
from ._errors import ArgumentError
from ._schema import PACKAGE, SCHEMA, Schema, pb
from ._wire import scalar_message

_File = descriptor_pb2.FileDescriptorProto
_Field = descriptor_pb2.FieldDescriptorProto
_LIST_MARK = re.compile(r"Returns a list\. Length: (as many as )?`?(\w+)`?\.")


def _as_bool(value: Any) -> bool:
    number = as_number(value)
    if not isinstance(number, int) or number not in (0, 1):
        raise ArgumentError(f"expected True or False, not {describe(value)}")
    return bool(number)


def as_str(value: Any) -> str:
    if not isinstance(value, str):
        raise ArgumentError(f"expected a string, not {describe(value)}")
    return value


@dataclasses.dataclass(frozen=True)
class Kind:
    """A type of request field."""

    name: str
    annotation: str
    # Turns an argument into the field's value. None for tensors, which a call places itself.
    convert: Callable[[Any], Any] | None = None


TENSOR = Kind("tensor", "Operand")
TENSOR_LIST = Kind("list of tensors", "Iterable[Operand]")
DTYPE = Kind("dtype", "DTypeLike", as_dtype)
_KINDS = {
    "Tensor": TENSOR,
    "repeated Tensor": TENSOR_LIST,
    "Scalar": Kind("scalar", "Number", lambda value: scalar_message(as_number(value))),
    "IntList": Kind("list of integers", "Ints", lambda value: pb.IntList(values=as_ints(value))),
    "int64": Kind("integer", "SupportsIndex", as_int),
    "double": Kind("real number", "SupportsFloat", as_float),
    "bool": Kind("bool", "bool", _as_bool),
    "string": Kind("string", "str", as_str),
    "DType": DTYPE,
}


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str
    number: int
    kind: Kind
    doc: str
    # The default in the schema's words; None if the parameter is required.
    default_text: str | None
    # The default as a value; None if it is not one, as with "all axes".
    default: Any


@dataclasses.dataclass(frozen=True)
class Op:
    name: str
    rpc: str
    path: str
    request: Any
    parameters: tuple[Parameter, ...]
    rule: str
    example: str
    returns_list: bool
    # How many results it has: a number, or the parameter that is that number or a list as long.
    length: int | str = 1


def snake_case(rpc: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", rpc).lower()


def read_comments(schema: Schema) -> dict[str, str]:
    """The comments by name, such as "OpService", "OpService.Flip" and "FlipRequest.x"."""
    comments = {}
    for file in schema.files:
        for location in file.source_code_info.location:
            path = location.path[:]
            if path[0] == _File.SERVICE_FIELD_NUMBER:
                parent: Any = file.service[path[1]]
                members = parent.method
            else:
                parent = file.message_type[path[1]]
                members = parent.field
            name = parent.name if len(path) == 2 else f"{parent.name}.{members[path[3]].name}"
            comments[name] = textwrap.dedent(location.leading_comments).strip()
    return comments


def read_ops(schema: Schema) -> Iterator[Op]:
    comments = read_comments(schema)
    messages = {message.name: message for file in schema.files for message in file.message_type}
    for method in schema.pool.FindServiceByName(f"{PACKAGE}.OpService").methods:
        request = method.input_type.name
        rule, _, example = comments[f"OpService.{method.name}"].partition("Example:")
        mark = _LIST_MARK.search(rule)
        length = mark[2] if mark else "1"
        yield Op(
            name=snake_case(method.name),
            rpc=method.name,
            path=f"/{PACKAGE}.OpService/{method.name}",
            request=schema.message(request),
            parameters=tuple(
                _parameter(field, comments[f"{request}.{field.name}"])
                for field in messages[request].field
                if field.name != "options"
            ),
            rule=" ".join(_LIST_MARK.sub("", rule).split()),
            example=textwrap.dedent(example).strip(),
            returns_list=mark is not None,
            length=int(length) if length.isdigit() else length,
        )


def _parameter(field: Any, comment: str) -> Parameter:
    type_name = field.type_name.rpartition(".")[2] or _Field.Type.Name(field.type)[5:].lower()
    if field.label == _Field.LABEL_REPEATED:
        type_name = f"repeated {type_name}"
    doc, optional, default_text = " ".join(comment.split()).partition(" Default: ")
    default_text = default_text.removesuffix(".")
    try:
        default = json.loads(default_text)
    except ValueError:
        default = None
    kind = _KINDS[type_name]
    return Parameter(
        field.name, field.number, kind, doc, default_text if optional else None, default
    )


OPS = {op.name: op for op in read_ops(SCHEMA)}
# To its own dtype, it makes a step of any dense tensor.
CAST = OPS["cast"]
