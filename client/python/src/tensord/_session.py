"""What a client and its resident tensors share. It lasts until the last of them is gone."""

import os
import time
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from ._arrays import as_float
from ._catalog import Op
from ._connection import Connection, Deadline
from ._endpoint import Endpoint
from ._errors import ArgumentError, Error
from ._keeper import Keeper
from ._schema import SCHEMA

T = TypeVar("T")

# gRPC reads a deadline much further off than this as already past.
_LONGEST_TIMEOUT = 1e8

_keepers: "weakref.WeakKeyDictionary[Keeper, Connection]" = weakref.WeakKeyDictionary()


def new_handle() -> str:
    """A caller that chooses a handle can release it even if the answer never arrives."""
    return os.urandom(16).hex()


class Recorder(Protocol):
    """Takes the op calls of one thread or task in place of the server: a trace or a pipeline."""

    def call(self, op: Op, arguments: tuple[Any, ...], options: Any) -> Any: ...

    def settle(self) -> None:
        """Returns once what it has taken is done, so that another kind of call may follow."""


class Session:
    """`ops` has the op methods. `call_type` and `resident_type` either block or are awaited."""

    def __init__(
        self,
        endpoint: Endpoint,
        timeout: float | None,
        ops: Any,
        call_type: Any,
        resident_type: Any,
    ) -> None:
        self.ops, self.call_type, self.resident_type = ops, call_type, resident_type
        self.recorder: ContextVar[Recorder | None] = ContextVar("recorder", default=None)
        self.programs: weakref.WeakValueDictionary[bytes, Any] = weakref.WeakValueDictionary()
        self.connection = Connection(endpoint)
        self.keeper = Keeper(self.connection)
        self.timeout = timeout
        _keepers[self.keeper] = self.connection
        weakref.finalize(self, self.keeper.stop).atexit = False

    def call(self, op: Op, arguments: tuple[Any, ...], options: Any) -> Any:
        if (recorder := self.recorder.get()) is not None:
            return recorder.call(op, arguments, options)
        return self.call_type(self, op, arguments).run(options)

    def settle(self) -> None:
        """Waits for the caller's pipelined steps, which whatever it does next must come after."""
        if (recorder := self.recorder.get()) is not None:
            recorder.settle()

    def begin(self, timeout: float | None) -> Deadline:
        """Comes first in whatever talks to the server outside a pipeline."""
        deadline = self.deadline(timeout)
        self.settle()
        return deadline

    def deadline(self, timeout: float | None) -> Deadline:
        if timeout is None and self.timeout is None:
            return None
        try:
            seconds = as_float(self.timeout if timeout is None else timeout)
        except ArgumentError as error:
            raise ArgumentError(f"timeout: {error}") from None
        return None if seconds > _LONGEST_TIMEOUT else time.monotonic() + seconds

    def spare_handle(self) -> str:
        """A handle for a result that will probably come inline and leave it unused."""
        try:
            return self.keeper.spare_handles.pop()
        except IndexError:
            return new_handle()

    def request(self, path: str, timeout: float | None, **fields: Any) -> Any:
        """Makes a unary call from the fields of its request, and returns the response message."""
        service, rpc = path[1:].split("/")
        method = SCHEMA.pool.FindServiceByName(service).methods_by_name[rpc]
        request = SCHEMA.message(method.input_type.name)(**fields).SerializeToString()
        response = self.connection.call(path, request, self.begin(timeout))
        return SCHEMA.message(method.output_type.name).FromString(response)

    def allocate(self, handle: str | None, call: Callable[..., T], *arguments: Any) -> T:
        """Runs a call that takes memory on the server, and may use `handle`, whole or a prefix."""
        releases = self.keeper.releases
        try:
            try:
                return call(*arguments)
            except Error as error:
                if error.reason != "MEMORY_FULL":
                    raise
                # Tensors that the caller has already dropped must not be what is in the way.
                self.keeper.flush()
                if self.keeper.releases == releases:
                    raise
            return call(*arguments)
        except BaseException as error:
            self.give_up(handle, error)
            raise

    def give_up(self, handle: str | None, error: BaseException) -> None:
        """Releases what a call that ended with `error` may have stored under `handle`."""
        refused = isinstance(error, Error) and error.reason
        if handle is not None and not refused:
            self.keeper.abandon(handle)


def _reset_after_fork() -> None:
    for keeper, connection in list(_keepers.items()):
        keeper.reset()
        connection.reset_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
