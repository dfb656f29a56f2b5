"""Writes the C++ client's typed methods and its table of ops from the schema's descriptor set.

Usage: generate.py DESCRIPTOR_SET HEADER SOURCE

steps.h goes beside HEADER.

It uses the standard library alone, so that a plain CMake build can run it.
"""

from __future__ import annotations

import json
import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SERVICE = "OpService"
PACKAGE = "tensord.v1"

# Field numbers and enum values of google/protobuf/descriptor.proto.
SET_FILE = NAME = LOCATION = LOCATION_PATH = 1
FILE_MESSAGE, FILE_SERVICE, FILE_SOURCE_INFO = 4, 6, 9
MESSAGE_FIELD = SERVICE_METHOD = METHOD_INPUT = 2
LEADING_COMMENT = 3
FIELD_LABEL, FIELD_TYPE, FIELD_TYPE_NAME = 4, 5, 6
LABEL_REPEATED = 3
PRIMITIVES = {1: "double", 3: "int64", 8: "bool", 9: "string"}

Message = dict[int, list[Any]]


@dataclass(frozen=True)
class CppType:
    """How one type of field appears in C++."""

    enumerator: str
    declared: str
    held: str
    # The pattern of the documented defaults that C++ can spell. Others become "left out".
    literal: str = ""
    # What turns the declared type into the held one, if its constructor does not.
    convert: str = ""


CPP_TYPES = {
    "Tensor": CppType("kTensor", "const Value&", "Value"),
    "repeated Tensor": CppType("kTensorList", "const std::vector<Value>&", "std::vector<Value>"),
    "Scalar": CppType("kScalar", "const std::optional<Scalar>&", "std::optional<Scalar>"),
    "IntList": CppType("kIntList", "const IntList&", "IntList"),
    "int64": CppType("kInt", "int64_t", "int64_t", r"-?\d+"),
    "double": CppType("kDouble", "double", "double", r"-?[\d.]+(e-?\d+)?"),
    "bool": CppType("kBool", "bool", "bool", "true|false"),
    "string": CppType("kString", "std::string_view", "std::string", r'"\w*"'),
    "DType": CppType("kString", "DType", "std::string", convert="DTypeName"),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: CppType
    comment: str

    @property
    def default(self) -> str | None:
        match = re.search(r"Default: (.*)\.$", self.comment)
        return match[1] if match else None

    def declaration(self, with_default: bool) -> str:
        text = f"{self.type.declared} {self.name}"
        if self.default is None or not with_default:
            return text
        if self.type.literal and re.fullmatch(self.type.literal, self.default):
            return f"{text} = {self.default}"
        if self.type.held in ("int64_t", "double", "bool"):
            raise SystemExit(f"{self.name}: C++ cannot spell the default {self.default!r}")
        return f"{text} = {{}}"


@dataclass(frozen=True)
class Op:
    name: str
    request: str
    request_file: str
    comment: str
    example: str
    returns_list: bool
    # A number, or the parameter that gives it: by its value, or for a list by its length.
    result_count: str
    parameters: list[Parameter]

    @property
    def result(self) -> str:
        return "std::vector<Value>" if self.returns_list else "Value"


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while data[position] & 0x80:
        value |= (data[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
    return value | data[position] << shift, position + 1


def read_packed(data: bytes) -> Iterator[int]:
    position = 0
    while position < len(data):
        value, position = read_varint(data, position)
        yield value


def parse(data: bytes) -> Message:
    """Splits a message by field number. Descriptors have only varints and counted bytes."""
    message: Message = defaultdict(list)
    position = 0
    while position < len(data):
        tag, position = read_varint(data, position)
        value, position = read_varint(data, position)
        if tag & 7 == 0:
            message[tag >> 3].append(value)
        else:
            message[tag >> 3].append(data[position : position + value])
            position += value
    return message


def text(message: Message, number: int) -> str:
    return b"".join(message[number]).decode()


def one_line(comment: str) -> str:
    return " ".join(comment.split())


def members(
    file: Message, kind: int, member_kind: int
) -> Iterator[tuple[str, list[tuple[Message, str]]]]:
    """Yields each message or service of a file with its fields or methods and their comments."""
    locations = map(parse, parse(b"".join(file[FILE_SOURCE_INFO]))[LOCATION])
    comments = {
        tuple(read_packed(b"".join(location[LOCATION_PATH]))): text(location, LEADING_COMMENT)
        for location in locations
    }
    for index, parent in enumerate(map(parse, file[kind])):
        children = [
            (parse(child), comments.get((kind, index, member_kind, position), ""))
            for position, child in enumerate(parent[member_kind])
        ]
        yield text(parent, NAME), children


def make_parameter(field: Message, comment: str) -> Parameter:
    name = text(field, NAME)
    kind = PRIMITIVES.get(field[FIELD_TYPE][0]) or text(field, FIELD_TYPE_NAME).split(".")[-1]
    if field[FIELD_LABEL] == [LABEL_REPEATED]:
        kind = f"repeated {kind}"
    if kind not in CPP_TYPES:
        raise SystemExit(f"{name}: the C++ client has no parameter of type {kind!r}")
    return Parameter(name, CPP_TYPES[kind], one_line(comment))


def read_ops(descriptor_set: bytes) -> Iterator[Op]:
    files = [parse(file) for file in parse(descriptor_set)[SET_FILE]]
    files = [file for file in files if text(file, NAME).startswith(PACKAGE.replace(".", "/"))]
    requests = {
        name: (text(file, NAME), fields)
        for file in files
        for name, fields in members(file, FILE_MESSAGE, MESSAGE_FIELD)
    }
    services = dict(item for file in files for item in members(file, FILE_SERVICE, SERVICE_METHOD))
    for method, comment in services[SERVICE]:
        request = text(method, METHOD_INPUT).split(".")[-1]
        request_file, fields = requests[request]
        description, _, example = comment.partition("Example:")
        length = re.search(r"Length: (?:as many as )?`?(\w+)", description)
        yield Op(
            name=text(method, NAME),
            request=request,
            request_file=request_file,
            comment=one_line(description),
            example=one_line(example),
            returns_list="Returns a list." in description,
            result_count=length[1] if length else "1",
            parameters=[make_parameter(*f) for f in fields if text(f[0], NAME) != "options"],
        )


def wrap(line: str, first: str, rest: str) -> str:
    return textwrap.fill(line, 100, initial_indent=first, subsequent_indent=rest) + "\n"


def signature(op: Op, with_defaults: bool, const: bool = True) -> str:
    parts = [parameter.declaration(with_defaults) for parameter in op.parameters]
    parts.append("const CallOptions& options" + (" = {}" if with_defaults else ""))
    return "(" + ",".join(f"\n      {part}" for part in parts) + (") const" if const else ")")


def declare(op: Op) -> str:
    comment = wrap(op.comment, "  // ", "  // ")
    comment += "".join(
        wrap(f"{p.name}: {p.comment}", "  //   ", "  //     ") for p in op.parameters
    )
    return (
        f"{comment}"
        f"  absl::StatusOr<{op.result}> {op.name}{signature(op, True)};\n"
        f"  Future<{op.result}> {op.name}Async{signature(op, True)};\n"
    )


def declare_step(op: Op) -> str:
    return f"  {op.result} {op.name}{signature(op, True, const=False)};\n"


def define(index: int, op: Op) -> str:
    pairs = (f'"{p.name}", {p.type.held}({p.type.convert}({p.name}))' for p in op.parameters)
    call = f"(kOps[{index}], Pack({', '.join(pairs)}), options)"
    return (
        f"absl::StatusOr<{op.result}> Client::{op.name}{signature(op, False)} {{\n"
        f"  return Unpack<{op.result}>(Call{call});\n}}\n"
        f"Future<{op.result}> Client::{op.name}Async{signature(op, False)} {{\n"
        f"  return Future<{op.result}>(Start{call});\n}}\n"
        f"{op.result} Steps::{op.name}{signature(op, False, const=False)} {{\n"
        f"  return Record{'' if op.returns_list else 'One'}{call};\n}}\n"
    )


def quote(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def parameter_table(op: Op) -> str:
    rows = "".join(
        f"    {{{quote(p.name)}, ParameterType::{p.type.enumerator}, {quote(p.default is None)}, "
        f"{quote(p.comment)}}},\n"
        for p in op.parameters
    )
    return f"constexpr ParameterSchema k{op.request}[] = {{\n{rows}}};\n"


def op_row(op: Op) -> str:
    snake_name = re.sub(r"(?<!^)(?=[A-Z])", "_", op.name).lower()
    method = f"/{PACKAGE}.{SERVICE}/{op.name}"
    cells = map(quote, (op.name, snake_name, method, op.comment, op.example, op.returns_list))
    return f"    {{{', '.join(cells)}, k{op.request}, {quote(op.result_count)}}},\n"


def fill(template: str, **parts: str) -> str:
    content = (Path(__file__).parent / template).read_text()
    return re.sub(r"@(\w+)@\n", lambda match: parts[match[1]], content)


def main(descriptor_set: Path, header: Path, source: Path) -> None:
    ops = list(read_ops(descriptor_set.read_bytes()))
    files = sorted({op.request_file.removesuffix(".proto") for op in ops})
    header.parent.mkdir(parents=True, exist_ok=True)
    header.write_text(fill("client.h.in", declarations="\n".join(map(declare, ops))))
    steps = fill("steps.h.in", declarations="".join(map(declare_step, ops)))
    header.with_name("steps.h").write_text(steps)
    source.write_text(
        fill(
            "client.cc.in",
            includes="".join(f'#include "{file}.pb.h"\n' for file in files),
            parameters="".join(map(parameter_table, {op.request: op for op in ops}.values())),
            ops="".join(map(op_row, ops)),
            prototypes="".join(f"      &v1::{op.request}::default_instance(),\n" for op in ops),
            definitions="\n".join(define(index, op) for index, op in enumerate(ops)),
        )
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
