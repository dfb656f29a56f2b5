"""Renews the leases of resident tensors in use, and releases the rest, in the background."""

import atexit
import collections
import contextlib
import dataclasses
import math
import queue
import threading
import time

from ._connection import TENSORS, Connection
from ._errors import Error
from ._schema import pb

_BATCH_HANDLES = 10_000
# Small tensors wait this long to share one Release; large ones are worth a call of their own.
_BATCH_SECONDS = 0.05
_URGENT_BYTES = 1 << 20
_RPC_SECONDS = 5.0
_RETRY_SECONDS = 1.0
# After this many failures in a row, unreleased handles are left to their leases.
_MAX_FAILURES = 60


@dataclasses.dataclass(eq=False, slots=True)
class Claim:
    """One Python object's interest in a handle."""

    handle: str
    size_bytes: int
    lease_seconds: float
    owned: bool
    renew_at: float = 0.0


class Keeper:
    """Safe to share between threads. Its own thread starts when there is first work for it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.reset()

    def reset(self) -> None:
        """Forgets everything, as a forked child must: the tensors are its parent's."""
        # Counts the Release calls that have succeeded.
        self.releases = 0
        # Handles that were offered to a call and are still free.
        self.spare_handles: list[str] = []
        self._claims: set[Claim] = set()
        self._dropped: collections.deque[str] = collections.deque()
        self._doubtful: collections.deque[tuple[float, str]] = collections.deque()
        self._release_at = math.inf
        self._renew_at = math.inf
        self._failures = 0
        self._stopping = False
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._lock = threading.Lock()  # Guards _renew_at and _thread.
        self._flush_lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def hold(self, claim: Claim) -> None:
        """Renews the lease of `claim` from now on."""
        claim.renew_at = time.monotonic() + claim.lease_seconds / 3
        self._claims.add(claim)
        self._start()
        with self._lock:
            if claim.renew_at < self._renew_at:
                self._renew_at = claim.renew_at
                self._wake.put(None)

    def drop(self, claim: Claim) -> None:
        """Ends `claim`, releasing its tensor if it owns it. Takes no lock: __del__ calls it."""
        try:
            self._claims.remove(claim)
        except KeyError:
            return
        if claim.owned:
            self._release_soon(claim.handle, claim.size_bytes >= _URGENT_BYTES)

    def abandon(self, handle: str) -> None:
        """Releases a handle that a broken-off call may have made, or may yet make as it ends."""
        self._doubtful.append((time.monotonic() + _RETRY_SECONDS, handle))
        self._release_soon(handle, urgent=True)
        self._start()

    def flush(self) -> None:
        """Returns once all that was dropped is released, or the server has failed to answer."""
        with self._flush_lock:
            self._release_at = math.inf
            while self._dropped:
                count = min(len(self._dropped), _BATCH_HANDLES)
                # They leave the queue only once released, so an interrupt loses none.
                handles = list(self._dropped.copy())[:count]
                if not self._send("Release", handles):
                    self._retry_release()
                    return
                self._failures = 0
                self.releases += 1
                for _ in handles:
                    self._dropped.popleft()

    def stop(self) -> None:
        """Has the thread close the keeper. Takes no lock: a finalizer calls it."""
        self._stopping = True
        self._wake.put(None)

    def close(self) -> None:
        """Releases every owned tensor and closes the connection."""
        for claim in self._claims.copy():
            self.drop(claim)
        self._dropped.extend(handle for _, handle in self._doubtful.copy())
        self.flush()
        self._connection.close()
        self.stop()
        # A daemon thread that is still inside gRPC when the interpreter ends can abort it.
        if self._thread not in (None, threading.current_thread()):
            self._thread.join()
        atexit.unregister(self.close)

    def _release_soon(self, handle: str, urgent: bool) -> None:
        self._dropped.append(handle)
        if urgent or self._release_at == math.inf:
            self._release_at = time.monotonic() + (0 if urgent else _BATCH_SECONDS)
            self._wake.put(None)

    def _retry_release(self) -> None:
        self._failures += 1
        if self._failures >= _MAX_FAILURES:
            self._failures = 0
            self._dropped.clear()
        else:
            self._release_at = time.monotonic() + _RETRY_SECONDS
            self._wake.put(None)

    def _start(self) -> None:
        if self._thread is not None:
            return
        with self._lock:
            if self._thread is None and not self._stopping:
                atexit.register(self.close)
                thread = threading.Thread(target=self._run, name="tensord keeper", daemon=True)
                thread.start()
                self._thread = thread

    def _run(self) -> None:
        while not self._stopping:
            now = time.monotonic()
            while self._doubtful and self._doubtful[0][0] <= now:
                self._release_soon(self._doubtful.popleft()[1], urgent=True)
            if self._renew_at <= now:
                self._renew(now)
            if self._release_at <= time.monotonic():
                self.flush()
            doubtful_at = self._doubtful[0][0] if self._doubtful else math.inf
            pause = min(self._release_at, self._renew_at, doubtful_at) - time.monotonic()
            with contextlib.suppress(queue.Empty):
                self._wake.get(timeout=min(max(pause, 0), threading.TIMEOUT_MAX / 2))
        if not self._connection.closed:
            self.close()

    def _renew(self, now: float) -> None:
        # Taking those that are nearly due as well gathers them into few calls.
        due = [c for c in self._claims.copy() if c.renew_at <= now + c.lease_seconds / 6]
        for start in range(0, len(due), _BATCH_HANDLES):
            batch = due[start : start + _BATCH_HANDLES]
            renewed = self._send("Renew", [claim.handle for claim in batch])
            for claim in batch:
                period = claim.lease_seconds / 3
                claim.renew_at = now + (period if renewed else min(period / 2, _RETRY_SECONDS))
        with self._lock:
            self._renew_at = min((c.renew_at for c in self._claims.copy()), default=math.inf)

    def _send(self, rpc: str, handles: list[str]) -> bool:
        request = getattr(pb, f"{rpc}Request")(handles=handles).SerializeToString()
        try:
            self._connection.call(TENSORS + rpc, request, time.monotonic() + _RPC_SECONDS)
        except Error:
            return False
        return True
