"""The stream of a pipeline. It gathers steps into messages, which gRPC's thread takes from it."""

import collections
import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from . import _wire
from ._connection import PROGRAMS, Connection, Deadline
from ._errors import Error
from ._schema import field_number, pb

_PATH = PROGRAMS + "Pipeline"
_STEPS = field_number(pb.PipelineRequest, "steps")
# Steps wait this long for those that follow, so that they fuse.
_LINGER_SECONDS = 0.002
# Nothing says that a result has been dropped, so an idle stream looks this often.
_IDLE_SECONDS = 0.1


class Stream:
    """Its methods need `lock`, which may be held while it waits."""

    def __init__(
        self, connection: Connection, options: bytes, spent: Callable[[], list[str]], lock: Any
    ) -> None:
        """`spent` gives the handles to release, of which it has not told before."""
        self._lock = lock
        self._connection = connection
        self._options = options
        self._spent = spent
        self._steps: list[bytes] = []
        # Messages, and None after the last.
        self._outbox: collections.deque[bytes | None] = collections.deque()
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._call: Any = None

    def add(self, step: bytes) -> None:
        if not self._steps:
            self._open()
            self._wake.put(None)
        self._steps += (_wire.field_head(_STEPS, len(step)), step)

    def ask(self, deadline: Deadline, **fields: Any) -> Any:
        """Sends all that waits, with these fields of PipelineRequest, and returns the response."""
        self._open()
        self._outbox.append(self._take_message(sync=True, **fields))
        self._wake.put(None)
        with _cancelled_at(deadline, self._call):
            response = self._connection.receive(_PATH, self._call, lambda call: next(call, None))
        if response is None:
            raise Error("Pipeline: the stream ended without an answer", grpc.StatusCode.DATA_LOSS)
        return pb.PipelineResponse.FromString(response)

    def cancel(self) -> None:
        self._steps.clear()
        self._outbox.append(None)
        self._wake.put(None)
        if self._call is not None:
            self._call.cancel()

    def _open(self) -> None:
        if self._call is None:
            self._call = self._connection.start("stream_stream", _PATH, self._messages())

    def _take_message(self, **fields: Any) -> bytes:
        steps, self._steps = self._steps, []
        release = self._spent()
        if not (steps or release or fields):
            return b""
        rest = pb.PipelineRequest(release=release, **fields).SerializeToString()
        return b"".join((*steps, rest, self._options))

    def _messages(self) -> Iterator[bytes]:
        while True:
            while self._outbox:
                if (message := self._outbox.popleft()) is None:
                    return
                yield message
            try:
                self._wake.get(timeout=_LINGER_SECONDS if self._steps else _IDLE_SECONDS)
            except queue.Empty:
                self._flush()

    def _flush(self) -> None:
        # Whoever has the lock may be waiting for this thread to send.
        if self._lock.acquire(timeout=_LINGER_SECONDS):
            try:
                if message := self._take_message():
                    self._outbox.append(message)
            finally:
                self._lock.release()


@contextlib.contextmanager
def _cancelled_at(deadline: Deadline, call: Any) -> Iterator[None]:
    """gRPC has deadlines only for whole streams."""
    if deadline is None:
        yield
        return
    timer = threading.Timer(deadline - time.monotonic(), call.cancel)
    timer.daemon = True
    timer.start()
    try:
        yield
    except Error:
        if time.monotonic() < deadline:
            raise
        message = "Pipeline: no answer within the timeout"
        raise Error(message, grpc.StatusCode.DEADLINE_EXCEEDED) from None
    finally:
        timer.cancel()
