"""Awaits code of the blocking client, which runs on a thread until its task is cancelled."""

import asyncio
import concurrent.futures
import contextvars
import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from ._connection import CANCELLATION, Cancellation

P = ParamSpec("P")
T = TypeVar("T")

# They mostly wait for the server, so the loop's own few would hold calls back.
_THREADS = concurrent.futures.ThreadPoolExecutor(64, "tensord aio")


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    cancellation, context = Cancellation(), contextvars.copy_context()
    context.run(CANCELLATION.set, cancellation)
    try:
        return await asyncio.wrap_future(_THREADS.submit(context.run, function, *arguments))
    except asyncio.CancelledError:
        cancellation.cancel()
        raise


def awaited(
    method: Callable[Concatenate[Any, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    """Turns a blocking method into a coroutine with the same parameters."""

    @functools.wraps(method)
    async def wrapper(self: Any, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        return await in_thread(lambda: method(self, *arguments, **keywords))

    return wrapper
