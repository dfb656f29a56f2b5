"""The message classes, built from the packaged descriptor set.

They live in a private pool, so they clash with no other package's messages and need no particular
version of protobuf.
"""

from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

PACKAGE = "tensord.v1"


class Schema:
    """A descriptor set with its comments."""

    def __init__(self, descriptor_set: bytes) -> None:
        self.files = descriptor_pb2.FileDescriptorSet.FromString(descriptor_set).file
        self.pool = descriptor_pool.DescriptorPool()
        for file in self.files:
            self.pool.AddSerializedFile(file.SerializeToString())

    def message(self, name: str) -> Any:
        return message_factory.GetMessageClass(self.pool.FindMessageTypeByName(f"{PACKAGE}.{name}"))

    def enum(self, name: str) -> dict[str, int]:
        """Maps short names to numbers, such as "float32" for DTYPE_FLOAT32."""
        values = self.pool.FindEnumTypeByName(f"{PACKAGE}.{name}").values
        return {v.name.partition("_")[2].lower(): v.number for v in values if v.number != 0}


class _Messages:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        message = SCHEMA.message(name)
        setattr(self, name, message)
        return message


def field_number(message: Any, name: str) -> int:
    return int(message.DESCRIPTOR.fields_by_name[name].number)


SCHEMA = Schema((resources.files("tensord") / "schema.binpb").read_bytes())
pb = _Messages()

LAYOUTS = SCHEMA.enum("Layout")
LAYOUT_NAMES = {number: name for name, number in LAYOUTS.items()}
