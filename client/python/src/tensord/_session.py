"""What a client and its resident tensors share. It lasts until the last of them is gone."""

import os
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from ._arrays import as_float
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


class Session:
    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self.connection = Connection(endpoint)
        self.keeper = Keeper(self.connection)
        self.timeout = timeout
        _keepers[self.keeper] = self.connection
        weakref.finalize(self, self.keeper.stop).atexit = False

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
        response = self.connection.call(path, request, self.deadline(timeout))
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
            refused = isinstance(error, Error) and error.reason
            if handle is not None and not refused:
                self.keeper.abandon(handle)
            raise


def _reset_after_fork() -> None:
    for keeper, connection in list(_keepers.items()):
        keeper.reset()
        connection.reset_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
