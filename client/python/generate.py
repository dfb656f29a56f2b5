"""Writes what derives from the schema: the client's descriptor set and stub, and docs/ops.md.

Run it after any change under proto/tensord:  ./dev run python client/python/generate.py
"""

import subprocess
import tempfile
import textwrap
from pathlib import Path

from google.protobuf import descriptor_pb2

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "client/python/src/tensord"
COMMAND = "./dev run python client/python/generate.py"

STUB_HEAD = f"""\
# Generated from proto/tensord; do not edit. To update: {COMMAND}
# fmt: off
# ruff: noqa: E501

from collections.abc import Iterable, Sequence
from typing import Any, Generic, Literal, SupportsFloat, SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ._resident import Resident

# An array, a list, a number, a sparse or resident tensor, or anything with DLPack or __array__.
Operand: TypeAlias = Any
# An array, a sparse tensor or a resident tensor, as the operands and options decide.
Result: TypeAlias = Any
Number: TypeAlias = complex | np.number[Any] | np.bool_
Ints: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Priority: TypeAlias = Literal["low", "normal", "high"]
# What an op with a list of results returns.
Results = TypeVar("Results")

class Ops(Generic[Results]):
"""

REFERENCE_HEAD = """\
<!-- Generated from proto/tensord; do not edit. To update: {command} -->

# Op reference

{rules}

Each op is a method of the [Python client](python.md) under the name in its heading, and an RPC of
`tensord.v1.OpService`. The examples run against a server on its default address.
`tensorctl ops` lists the dtypes and devices of each op.

{index}
"""


def compile_schema() -> bytes:
    """The descriptor set, with only those comments that the client reads and no line numbers."""
    proto = ROOT / "proto"
    sources = sorted(str(path.relative_to(proto)) for path in proto.glob("tensord/**/*.proto"))
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "schema.binpb")
        flags = ["--include_imports", "--include_source_info", f"--descriptor_set_out={output}"]
        subprocess.run(["protoc", *flags, *sources], cwd=proto, check=True)
        schema = descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes())
    for file in schema.file:
        locations = [
            {"path": location.path[:], "leading_comments": location.leading_comments}
            for location in file.source_code_info.location
            if location.leading_comments and is_documented(location.path[:])
        ]
        file.source_code_info.CopyFrom(descriptor_pb2.SourceCodeInfo(location=locations))
    return schema.SerializeToString(deterministic=True)


def is_documented(path: list[int]) -> bool:
    """Whether a source path leads to a message, a field, a service or a method."""
    return path[0::2] in ([4], [4, 2], [6], [6, 2]) and len(path) % 2 == 0


def stub_method(op) -> str:
    from tensord._methods import docstring, signature

    body = textwrap.indent(f'"""{docstring(op)}\n"""', " " * 8)
    return f"    {signature(op, typed=True)}\n{body}\n"


def reference_section(op) -> str:
    names = [p.name if p.default_text is None else f"{p.name}={p.default!r}" for p in op.parameters]
    call = f"`{op.name}({', '.join(names)})`" + (" returns a list." if op.returns_list else "")
    rows = [
        f"| `{p.name}` | {p.kind.name} | {p.default_text or 'required'} | {p.doc} |"
        for p in op.parameters
    ]
    table = "\n".join(["| Parameter | Type | Default | Meaning |", "|---|---|---|---|", *rows])
    example = textwrap.indent(f"'{op.example}'", "  ")
    command = f"grpcurl -plaintext -d \\\n{example} \\\n  localhost:50051 {op.path[1:]}"
    rule = textwrap.fill(op.rule, 100)
    return f"\n## {op.name}\n\n{call}\n\n{rule}\n\n{table}\n\n```sh\n{command}\n```\n"


def render(descriptor_set: bytes) -> dict[Path, bytes]:
    """The content that each generated file should have."""
    from tensord._catalog import read_comments, read_ops
    from tensord._schema import Schema

    schema = Schema(descriptor_set)
    ops = list(read_ops(schema))
    reference = REFERENCE_HEAD.format(
        command=COMMAND,
        rules=read_comments(schema)["OpService"].partition("\n\n")[2],
        index=textwrap.fill(", ".join(f"[{op.name}](#{op.name})" for op in ops), 100),
    )
    return {
        PACKAGE / "schema.binpb": descriptor_set,
        PACKAGE / "_ops.pyi": (STUB_HEAD + "\n".join(map(stub_method, ops))).encode(),
        ROOT / "docs/ops.md": (reference + "".join(map(reference_section, ops))).encode(),
    }


def main() -> None:
    descriptor_set = compile_schema()
    # Written first, because rendering imports the package, which loads it.
    (PACKAGE / "schema.binpb").write_bytes(descriptor_set)
    for path, content in render(descriptor_set).items():
        path.write_bytes(content)


if __name__ == "__main__":
    main()
