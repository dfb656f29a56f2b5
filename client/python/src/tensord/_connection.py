"""The gRPC channel: calls on raw bytes that raise tensord.Error and end when interrupted."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

import grpc

from ._diagnosis import from_rpc_error
from ._endpoint import Endpoint, is_local
from ._errors import Error
from ._schema import PACKAGE
from ._shield import shielded

T = TypeVar("T")

# A reading of time.monotonic(); None for no limit.
Deadline = float | None
_Metadata = tuple[tuple[bytes, bytes]] | None

TENSORS = f"/{PACKAGE}.TensorService/"
PROGRAMS = f"/{PACKAGE}.ProgramService/"
ADMIN = f"/{PACKAGE}.AdminService/"

_CHANNEL_OPTIONS = [
    # Each request says how large an answer it takes.
    ("grpc.max_receive_message_length", -1),
    # Find a restarted server soon.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Retries would keep a copy of what is sent; both cost every call some microseconds.
    ("grpc.enable_retries", 0),
    ("grpc.enable_channelz", 0),
    # A chunk fits in one frame, and several chunks are under way at once.
    ("grpc.http2.max_frame_size", 4 << 20),
    ("grpc.http2.lookahead_bytes", 8 << 20),
    # Read downloads on the calling thread, which saves a hand-off for each chunk.
    ("SingleThreadedUnaryStream", 1),
]
# A signal that lands on another thread does not end a wait for a lock.
_SIGNAL_CHECK_SECONDS = 0.2

# Channels that a forked child inherited. Destroying one would disturb the parent's connection.
_inherited: list[Any] = []


class Cancellation:
    """Lets one thread end the calls that another makes while this is its CANCELLATION."""

    def __init__(self) -> None:
        self._cancelled = False
        self._call: Any = None

    def watch(self, call: Any) -> None:
        self._call = call
        if self._cancelled:
            call.cancel()

    def cancel(self) -> None:
        self._cancelled = True
        if self._call is not None:
            self._call.cancel()


CANCELLATION: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


def _watched(call: Any) -> Any:
    if (cancellation := CANCELLATION.get()) is not None:
        cancellation.watch(call)
    return call


def _remaining(deadline: Deadline) -> float | None:
    return None if deadline is None else deadline - time.monotonic()


def _send(
    stub: Any, request: bytes | Iterator[bytes], timeout: float | None, metadata: _Metadata
) -> bytes:
    call = _watched(stub.future(request, timeout, metadata))
    # result() alone would wake this thread for every chunk.
    done = threading.Event()
    call.add_done_callback(lambda _: done.set())
    while not done.wait(_SIGNAL_CHECK_SECONDS):
        pass
    response: bytes = call.result()
    return response


def _receive(
    stub: Any,
    request: bytes,
    timeout: float | None,
    metadata: _Metadata,
    read: Callable[[Iterator[bytes]], T],
) -> T:
    call = _watched(stub(request, timeout, metadata))
    try:
        return read(call)
    finally:
        call.cancel()


def _nothing() -> None:
    pass


class _Channel:
    """A gRPC channel and its stubs by path."""

    def __init__(self, endpoint: Endpoint, options: list[tuple[str, Any]]) -> None:
        if (tls := endpoint.tls) is None:
            self.grpc = grpc.insecure_channel(endpoint.address, options)
        else:
            pems = (pem.encode(errors="replace") or None for pem in (tls.ca, tls.key, tls.cert))
            name = [("grpc.ssl_target_name_override", tls.name)] if tls.name else []
            credentials = grpc.ssl_channel_credentials(*pems)
            self.grpc = grpc.secure_channel(endpoint.address, credentials, options + name)
        self.stubs: dict[str, Any] = {}


class Connection:
    """Connects on first use. Safe to share between threads.

    Only the main thread is ever interrupted. Closing a channel is the one way to cancel a blocking
    call, so that thread has a channel of its own. Without TLS, the channels share one socket.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        # As call credentials, it would need TLS and cost each call a hand-off between threads.
        header = (b"authorization", f"Bearer {endpoint.token}".encode())
        self._metadata: _Metadata = (header,) if endpoint.token else None
        self.closed = False
        self._reset()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._main_thread = threading.main_thread().ident
        # By whether it is the main thread's.
        self._channels: dict[bool, _Channel] = {}
        self._options: list[tuple[str, Any]] = [
            *_CHANNEL_OPTIONS,
            # gRPC would send even loopback traffic to the proxy in $https_proxy.
            ("grpc.enable_http_proxy", int(not is_local(self.endpoint.address))),
            # Only channels with equal options share a socket, and its back-off after a failure.
            ("tensord.connection", os.urandom(8).hex()),
        ]

    def call(self, path: str, request: bytes, deadline: Deadline) -> bytes:
        stub: Callable[..., bytes] = self._stub("unary_unary", path)
        if CANCELLATION.get() is not None:
            return self._run(path, _send, stub, request, _remaining(deadline), self._metadata)
        return self._run(path, stub, request, deadline and _remaining(deadline), self._metadata)

    def start(self, kind: str, path: str, request: Any, deadline: Deadline = None) -> Any:
        """Starts a "unary_unary" or "stream_stream" call, which only its own `cancel` ends."""
        stub = self._stub(kind, path, shared=True)
        start = stub.future if kind == "unary_unary" else stub
        return self._run(
            path, start, request, _remaining(deadline), self._metadata, cancel=_nothing
        )

    def receive(self, path: str, call: Any, read: Callable[[Any], T]) -> T:
        """Returns what `read` gets from a call that `start` gave."""
        try:
            return self._run(path, read, _watched(call), cancel=call.cancel)
        except grpc.FutureCancelledError:
            raise self._closed_error() from None

    def send_stream(self, path: str, requests: Iterator[bytes], deadline: Deadline) -> bytes:
        stub = self._stub("stream_unary", path)
        return self._run(path, _send, stub, requests, _remaining(deadline), self._metadata)

    def receive_stream(
        self, path: str, request: bytes, deadline: Deadline, read: Callable[[Iterator[bytes]], T]
    ) -> T:
        """Returns what `read` makes of the responses. The call ends when `read` does."""
        stub = self._stub("unary_stream", path)
        return self._run(
            path, lambda: _receive(stub, request, _remaining(deadline), self._metadata, read)
        )

    def close(self) -> None:
        shielded(self._close)

    def reset_after_fork(self) -> None:
        _inherited.append(self._channels)
        self._reset()

    def _close(self) -> None:
        with self._lock:
            self.closed = True
            channels, self._channels = self._channels, {}
        for channel in channels.values():
            channel.grpc.close()

    def _stub(self, kind: str, path: str, shared: bool = False) -> Any:
        on_main = not shared and threading.get_ident() == self._main_thread
        try:
            return self._channels[on_main].stubs[path]
        except KeyError:
            pass
        return shielded(self._make_stub, kind, path, on_main)

    def _make_stub(self, kind: str, path: str, on_main: bool) -> Any:
        with self._lock:
            if self.closed:
                raise self._closed_error()
            if on_main not in self._channels:
                self._channels[on_main] = _Channel(self.endpoint, self._options)
            channel = self._channels[on_main]
            return channel.stubs.setdefault(path, getattr(channel.grpc, kind)(path))

    def _run(
        self,
        path: str,
        function: Callable[..., T],
        *arguments: Any,
        cancel: Callable[[], None] | None = None,
    ) -> T:
        try:
            if threading.get_ident() == self._main_thread:
                return shielded(function, *arguments, cancel=cancel or self._cancel_main_call)
            return function(*arguments)
        except grpc.RpcError as error:
            if self.closed:
                raise self._closed_error() from None
            raise from_rpc_error(error, path, self.endpoint) from None
        except ValueError:  # What grpcio raises for a closed channel.
            if self.closed:
                raise self._closed_error() from None
            raise

    def _cancel_main_call(self) -> None:
        with self._lock:
            channel = self._channels.pop(True, None)
        if channel is not None:
            channel.grpc.close()

    def _closed_error(self) -> Error:
        address = self.endpoint.address
        message = f"the client of {address} is closed; make another with tensord.connect"
        return Error(message, grpc.StatusCode.CANCELLED, "CLIENT_CLOSED")
