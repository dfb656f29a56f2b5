"""The exceptions, and how a gRPC status becomes one."""

from typing import Any

import grpc
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from ._schema import pb


class Error(Exception):
    """A failed call.

    Attributes:
        code: The `grpc.StatusCode`.
        reason: A stable name for the cause, such as "SHAPE_MISMATCH". It is empty when gRPC itself
            ended the call, as with a deadline or an unreachable server.
    """

    def __init__(
        self, message: str, code: grpc.StatusCode = grpc.StatusCode.UNKNOWN, reason: str = ""
    ) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason


class ArgumentError(Error, TypeError, ValueError):
    """An argument that cannot be sent without changing its meaning."""

    def __init__(self, message: str) -> None:
        super().__init__(message, grpc.StatusCode.INVALID_ARGUMENT, "INVALID_ARGUMENT")


def from_rpc_error(error: Any, path: str, address: str) -> Error:
    code, message = error.code(), error.details() or ""
    reason = _reason(dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b""))
    rpc = path.rpartition("/")[2]
    if reason:
        return Error(message, code, reason)
    if code is grpc.StatusCode.UNAVAILABLE:
        message = (
            f"cannot reach tensord at {address} ({_root_cause(message)}); "
            "check the address and that the server is running"
        )
    elif code is grpc.StatusCode.DEADLINE_EXCEEDED:
        message = f"{rpc}: no answer from {address} within the timeout"
    elif not message.startswith(rpc):
        message = f"{rpc}: {message or code.name}"
    return Error(message, code)


def _root_cause(message: str) -> str:
    """The last clause of gRPC's chain of causes, such as "Connection refused"."""
    if "resolv" in message.lower() or "DNS" in message:
        return "the host name does not resolve"
    return " ".join(message.rpartition(": ")[2].split())


def _reason(status: bytes) -> str:
    """Reads ErrorInfo.reason from a google.rpc.Status, without needing their descriptors."""
    try:
        for detail in _fields(status, 3):
            if any(url.endswith(b"/google.rpc.ErrorInfo") for url in _fields(detail, 1)):
                return b"".join(_fields(b"".join(_fields(detail, 2)), 1)).decode(errors="replace")
    except DecodeError:
        pass
    return ""


def _fields(message: bytes, number: int) -> list[bytes]:
    # To a message without fields, every field is unknown.
    fields: Any = UnknownFieldSet(pb.InfoRequest.FromString(message))
    return [f.data for f in fields if f.field_number == number and isinstance(f.data, bytes)]
