"""The exceptions."""

import grpc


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
