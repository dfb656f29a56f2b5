"""The gRPC channel: calls on raw bytes that raise tensord.Error and end when interrupted."""

import contextlib
import re
import threading
import time
from collections.abc import Generator, Iterator
from typing import Any

import grpc

from ._errors import Error, from_rpc_error
from ._schema import PACKAGE

# A reading of time.monotonic(); None for no limit.
Deadline = float | None

TENSORS = f"/{PACKAGE}.TensorService/"
ADMIN = f"/{PACKAGE}.AdminService/"

_CHANNEL_OPTIONS = [
    # Each request says how large an answer it takes.
    ("grpc.max_receive_message_length", -1),
    # Find a restarted server soon, and share no back-off with other clients.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    # Retries would keep a copy of what is sent; both cost every call some microseconds.
    ("grpc.enable_retries", 0),
    ("grpc.enable_channelz", 0),
    # A chunk fits in one frame, and several chunks are under way at once.
    ("grpc.http2.max_frame_size", 4 << 20),
    ("grpc.http2.lookahead_bytes", 8 << 20),
    # Read downloads on the calling thread, which saves a hand-off for each chunk.
    ("SingleThreadedUnaryStream", 1),
]
_LOOPBACK = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")

# Channels that a forked child inherited. Destroying one would disturb the parent's connection.
_inherited: list[Any] = []


def _remaining(deadline: Deadline) -> float | None:
    return None if deadline is None else deadline - time.monotonic()


class Connection:
    """Connects on first use. Safe to share between threads."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.closed = False
        self._lock = threading.Lock()
        self._channel: grpc.Channel | None = None
        self._stubs: dict[str, Any] = {}

    def call(self, path: str, request: bytes, deadline: Deadline) -> bytes:
        stub = self._stubs.get(path) or self._make_stub("unary_unary", path)
        try:
            # gRPC cancels a blocking call when a signal handler raises.
            response: bytes = stub(request, deadline and _remaining(deadline))
        except (grpc.RpcError, ValueError) as error:
            raise self._translate(error, path) from None
        return response

    def send_stream(self, path: str, requests: Iterator[bytes], deadline: Deadline) -> bytes:
        stub = self._stubs.get(path) or self._make_stub("stream_unary", path)
        # The blocking form would strand its sending thread when interrupted.
        with self._errors(path):
            call = stub.future(requests, _remaining(deadline))
            try:
                # result() alone would wake this thread for every chunk.
                done = threading.Event()
                call.add_done_callback(lambda _: done.set())
                done.wait()
                response: bytes = call.result()
                return response
            finally:
                call.cancel()

    def receive_stream(
        self, path: str, request: bytes, deadline: Deadline
    ) -> Generator[bytes, None, None]:
        """Closing the generator cancels the call."""
        stub = self._stubs.get(path) or self._make_stub("unary_stream", path)
        with self._errors(path):
            call = stub(request, _remaining(deadline))
            try:
                yield from call
            finally:
                call.cancel()
                # Only reading to the end frees the call.
                with contextlib.suppress(grpc.RpcError):
                    for _ in call:
                        pass

    def close(self) -> None:
        with self._lock:
            self.closed = True
            channel, self._channel, self._stubs = self._channel, None, {}
        if channel is not None:
            channel.close()

    def reset_after_fork(self) -> None:
        _inherited.append((self._channel, self._stubs))
        self._lock, self._channel, self._stubs = threading.Lock(), None, {}

    def _make_stub(self, kind: str, path: str) -> Any:
        with self._lock:
            if self.closed:
                raise self._closed_error()
            if self._channel is None:
                # gRPC would send even loopback traffic to the proxy in $https_proxy.
                proxy = ("grpc.enable_http_proxy", int(not _LOOPBACK.fullmatch(self.address)))
                self._channel = grpc.insecure_channel(self.address, [*_CHANNEL_OPTIONS, proxy])
            stub = self._stubs[path] = getattr(self._channel, kind)(path)
            return stub

    @contextlib.contextmanager
    def _errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except (grpc.RpcError, ValueError) as error:
            raise self._translate(error, path) from None

    def _translate(self, error: Exception, path: str) -> Exception:
        if self.closed:
            return self._closed_error()
        if isinstance(error, grpc.RpcError):
            return from_rpc_error(error, path, self.address)
        return error

    def _closed_error(self) -> Error:
        message = f"the client of {self.address} is closed; make another with tensord.connect"
        return Error(message, grpc.StatusCode.CANCELLED, "CLIENT_CLOSED")
