"""The client for asyncio. Whatever talks to the server is awaited, operators too.

import tensord.aio

async with tensord.aio.connect("localhost:50051") as c:
    table = await c.put(embeddings)
    scores, rows = await c.search(table, query, keep=False)
"""

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import Any, NoReturn

from . import _client, _compiled, _resident
from ._call import Call
from ._catalog import Op, as_str
from ._connection import Deadline
from ._endpoint import resolve
from ._errors import ArgumentError, Error
from ._ops import Ops
from ._options import NO_OPTIONS, Options
from ._pipeline import Pipeline
from ._request import Request
from ._session import Session
from ._sites import Site, find_site
from ._threads import awaited, in_thread

__all__ = ["Client", "Compiled", "Resident", "connect"]

_Blocking = _client.Client


def _no_truth(_self: object) -> NoReturn:
    raise ArgumentError("its value is on the server; await it and its item(), or use `is`")


class _Comparison:
    """A bare coroutine would count as true, so that `a in tensors` would always be."""

    def __init__(self, call: Any) -> None:
        self._call = call

    def __await__(self) -> Any:
        return self._call.__await__()

    def __bool__(self) -> NoReturn:
        self._call.close()
        _no_truth(self)


def _comparing(operator: Callable[[Any, Any], Any]) -> Any:
    def compare(self: Any, other: Any) -> Any:
        result = operator(self, other)
        return _Comparison(result) if asyncio.iscoroutine(result) else result

    return compare


def _not_in_place(_self: object, _other: object) -> NoReturn:
    raise ArgumentError(
        "an augmented assignment cannot be awaited; write as in `await c.add(x, 1, out=x)`"
    )


def _must_wait(request: Request, options: Options, own: Pipeline | None = None) -> bool:
    """Whether another pipeline has yet to write one of the call's tensors."""
    targets = options.out if isinstance(options.out, (list, tuple)) else [options.out]
    tensors = (*request.residents, *targets)
    return any(getattr(tensor, "_pending", None) not in (None, own) for tensor in tensors)


class Resident(_resident.Resident):
    """A `tensord.Resident` whose methods and operators are awaited."""

    __slots__ = ()

    numpy: Any = awaited(_resident.Resident.numpy)
    item: Any = awaited(_resident.Resident.item)
    to: Any = awaited(_resident.Resident.to)
    refresh: Any = awaited(_resident.Resident.refresh)
    release: Any = awaited(_resident.Resident.release)

    __bool__ = __float__ = __int__ = __complex__ = _no_truth
    __eq__ = _comparing(_resident.Resident.__eq__)
    __ne__ = _comparing(_resident.Resident.__ne__)
    __lt__ = _comparing(_resident.Resident.__lt__)
    __le__ = _comparing(_resident.Resident.__le__)
    __gt__ = _comparing(_resident.Resident.__gt__)
    __ge__ = _comparing(_resident.Resident.__ge__)
    __hash__ = object.__hash__
    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = __imod__ = _not_in_place
    __ipow__ = __imatmul__ = __iand__ = __ior__ = __ixor__ = _not_in_place
    __ilshift__ = __irshift__ = _not_in_place

    async def __aenter__(self) -> "Resident":
        return self

    async def __aexit__(self, *_: object) -> None:
        await in_thread(self.__exit__)


class _Call(Call):
    """Takes a thread only for what streams, so any number of small calls may be under way."""

    __slots__ = ()

    async def run(self, options: Options) -> Any:
        if _must_wait(self, options):
            return await in_thread(super().run, options)
        deadline = self._prepare(options)
        results = await self._try_once(deadline) if self.is_inline else None
        if results is None:
            return await in_thread(self._complete, options.device, deadline)
        if not self._must_download(results):
            return self._deliver(results, deadline)
        try:
            return await in_thread(self._deliver, results, deadline)
        finally:
            self.drop_temporaries()

    async def _try_once(self, deadline: Deadline) -> list[Any] | None:
        """Gives None if the blocking way may do better, which first releases dropped tensors."""
        try:
            return self._read(await self._ask(deadline))
        except BaseException as error:
            self._session.give_up(self._name, error)
            if isinstance(error, Error) and error.reason == "MEMORY_FULL":
                return None
            raise

    async def _ask(self, deadline: Deadline) -> bytes:
        connection, path, loop = self._session.connection, self._op.path, asyncio.get_running_loop()
        call = connection.start("unary_unary", path, self.encode(self._options), deadline)
        done = asyncio.Event()

        def wake(_: object) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(done.set)

        call.add_done_callback(wake)
        try:
            await done.wait()
        except BaseException:
            call.cancel()
            raise
        response: bytes = connection.receive(path, call, lambda finished: finished.result())
        return response


class Compiled(_compiled.Compiled):
    """A `tensord.Compiled` whose calls are awaited. The traced function itself awaits nothing."""

    def _run(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        return in_thread(super()._run, arguments, keywords)


class _Pipeline(Pipeline):
    async def __aenter__(self) -> None:
        if self.session.recorder.get() is not None:
            await in_thread(self._settle_outer)
        self._begin()

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.session.recorder.reset(self._token)
        await in_thread(self._end, kind)

    def call(self, op: Op, arguments: tuple[Any, ...], options: Options) -> Any:
        if self._runs_alone(options):
            return in_thread(super().call, op, arguments, options)
        return self._add_soon(op, Request(self.session, op, arguments), options, find_site())

    async def _add_soon(self, op: Op, step: Request, options: Options, site: Site) -> Any:
        if (
            step.is_inline
            and not _must_wait(step, options, self)
            and self._lock.acquire(blocking=False)
        ):
            try:
                if not self._is_full():
                    return self._add(op, step, options, site)
            finally:
                self._lock.release()
        return await in_thread(self._add, op, step, options, site)


class Client(Ops[Any]):
    """A `tensord.Client` whose calls are awaited. Cancelling a task cancels its call."""

    def __init__(
        self,
        address: str | None = None,
        *,
        credentials: str | os.PathLike[str] | None = None,
        token: str | None = None,
        timeout: float | None = None,
    ) -> None:
        endpoint = resolve(as_str(address or ""), credentials, token)
        self._session = Session(endpoint, timeout, Ops, _Call, Resident)

    address = _Blocking.address
    put = awaited(_Blocking.put)
    attach = awaited(_Blocking.attach)
    list_tensors = awaited(_Blocking.list_tensors)
    list_ops = awaited(_Blocking.list_ops)
    info = awaited(_Blocking.info)
    benchmark = awaited(_Blocking.benchmark)
    make_operands = awaited(_Blocking.make_operands)
    close = awaited(_Blocking.close)
    loop: Any = _Blocking.loop

    def compile(self, function: Callable[..., Any], **options: Any) -> Compiled:
        """As `tensord.Client.compile`. `function` is a plain one: its ops are not awaited."""
        return Compiled(self._session, function, NO_OPTIONS.changed(options))

    def pipeline(self, **options: Any) -> contextlib.AbstractAsyncContextManager[None]:
        """As `tensord.Client.pipeline`, for `async with`. An awaited op returns at once."""
        return _Pipeline(self._session, options)

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return f"tensord.aio.Client({self._session.connection.endpoint.address!r})"


# It takes the arguments of `tensord.connect`, and connects at its first call.
connect = Client
