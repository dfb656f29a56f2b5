"""The one timing loop that every Python contender goes through."""

import gc
import time
from collections.abc import Callable


def sample(
    call: Callable[[], object],
    seconds: float,
    *,
    before: Callable[[], None] = lambda: None,
    release: Callable[[object], None] = lambda result: None,
) -> list[float]:
    """Times calls for about `seconds`, at least one, after a call that warms threads and caches.

    `before`, `release` and the freeing of each result are not timed.
    """
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    gc.disable()
    try:
        while len(times) < 2 or time.perf_counter() < deadline:
            before()
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
            release(result)
            del result
    finally:
        gc.enable()
    return times[1:]
