"""Renews the leases of resident tensors in use, and releases the rest, in the background."""

import atexit
import collections
import contextlib
import math
import queue
import threading
import time
import weakref
from typing import Any

from ._connection import PROGRAMS, TENSORS, Connection
from ._errors import Error
from ._schema import pb
from ._shield import shielded
from ._wire import HANDLE_DIGITS

# The length of a handle prefix, which names all the results of one call.
PREFIX_DIGITS = 28

_BATCH_HANDLES = 10_000
# Small tensors wait this long to share one Release; large ones are worth a call of their own.
_BATCH_SECONDS = 0.1
_URGENT_BYTES = 1 << 20
_RPC_SECONDS = 5.0
_RETRY_SECONDS = 1.0
# After this many failures in a row, unreleased handles are left to their leases.
_MAX_FAILURES = 60


class Claim(weakref.ref[Any]):
    """One Python object's interest in a handle, or in a program's id.

    Its callback is a built-in method. Python code that ran when the object died, as a __del__ does,
    could be hit by Ctrl-C, and would then lose both the interrupt and the tensor.
    """

    __slots__ = ("alarm", "handle", "lease_seconds", "owned", "renew_at")
    __hash__ = object.__hash__
    __eq__ = object.__eq__

    alarm: object
    handle: str
    lease_seconds: float
    owned: bool
    renew_at: float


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
        self._ended: collections.deque[Claim] = collections.deque()
        self._dropped: collections.deque[str] = collections.deque()
        self._doubtful: collections.deque[tuple[float, str]] = collections.deque()
        self._retry_at = 0.0
        self._renew_at = math.inf
        self._failures = 0
        self._stopping = False
        self._wake: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._lock = threading.Lock()  # Guards _renew_at and _thread.
        self._flush_lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def hold(self, holder: object, resident: Any, owned: bool) -> Claim:
        """Renews the tensor of a Resident message while `holder` lives."""
        claim = Claim(holder, self._ended.append)
        claim.handle, claim.lease_seconds = resident.handle, resident.lease_seconds
        claim.owned, claim.renew_at = owned, time.monotonic() + claim.lease_seconds / 3
        if resident.size_bytes >= _URGENT_BYTES:
            claim.alarm = weakref.ref(holder, self._wake.put)
        self._claims.add(claim)
        self._start()
        with self._lock:
            if claim.renew_at < self._renew_at:
                self._renew_at = claim.renew_at
                self._wake.put(None)
        return claim

    def hold_program(self, holder: object, program_id: str) -> None:
        """Unregisters a program when `holder` dies."""
        claim = Claim(holder, self._ended.append)
        claim.handle, claim.lease_seconds, claim.owned, claim.renew_at = (
            program_id,
            0,
            True,
            math.inf,
        )
        claim.alarm = weakref.ref(holder, self._wake.put)
        self._claims.add(claim)
        self._start()

    def drop(self, claim: Claim) -> None:
        """Ends `claim` before its holder dies, releasing its tensor if it owns it."""
        self._ended.append(claim)
        self._wake.put(None)

    def abandon(self, handle: str) -> None:
        """Releases a handle or prefix that a broken-off call may have used, or may yet use."""
        self._doubtful.append((time.monotonic() + _RETRY_SECONDS, handle))
        self._dropped.append(handle)
        self._start()
        self._wake.put(None)

    def flush(self) -> None:
        """Returns once all that was dropped is released, or the server has failed to answer."""
        with self._flush_lock:
            # Each leaves its queue only once it is dealt with, so an interrupt loses none.
            while self._ended:
                claim = self._ended[0]
                # One that an interrupt kept out of _claims may lack its attributes.
                if claim in self._claims and claim.owned:
                    self._dropped.append(claim.handle)
                self._claims.discard(claim)
                self._ended.popleft()
            while self._dropped:
                handles = list(self._dropped)[:_BATCH_HANDLES]
                prefixes = [name for name in handles if len(name) == PREFIX_DIGITS]
                whole = [name for name in handles if len(name) == HANDLE_DIGITS]
                programs = [name for name in handles if len(name) > HANDLE_DIGITS]
                if not self._send(TENSORS, "Release", handles=whole, handle_prefixes=prefixes):
                    self._note_failure()
                    return
                for program_id in programs:
                    self._send(PROGRAMS, "Unregister", program_id=program_id)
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
        self._ended.extend(self._claims.copy())
        self._dropped.extend(handle for _, handle in self._doubtful.copy())
        self.flush()
        self._connection.close()
        self.stop()
        # A daemon thread that is still inside gRPC when the interpreter ends can abort it.
        if self._thread not in (None, threading.current_thread()):
            self._thread.join()
        atexit.unregister(self.close)

    def _note_failure(self) -> None:
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        self._failures += 1
        if self._failures >= _MAX_FAILURES:
            self._failures = 0
            self._dropped.clear()

    def _start(self) -> None:
        if self._thread is None:
            shielded(self._start_thread)

    def _start_thread(self) -> None:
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
                self._dropped.append(self._doubtful.popleft()[1])
            if self._retry_at <= now:
                self.flush()
            if self._renew_at <= now or not self._claims:
                self._renew(now)
            # Nothing wakes this thread when a small tensor is dropped, so it looks for itself.
            idle = self._renew_at == math.inf and not (self._dropped or self._doubtful)
            pause = max(0, min(_BATCH_SECONDS, self._renew_at - time.monotonic()))
            with contextlib.suppress(queue.Empty):
                self._wake.get(timeout=None if idle else pause)
        if not self._connection.closed:
            self.close()

    def _renew(self, now: float) -> None:
        # Taking those that are nearly due as well gathers them into few calls.
        due = [c for c in self._claims.copy() if c.renew_at <= now + c.lease_seconds / 6]
        for start in range(0, len(due), _BATCH_HANDLES):
            batch = due[start : start + _BATCH_HANDLES]
            renewed = self._send(TENSORS, "Renew", handles=[claim.handle for claim in batch])
            for claim in batch:
                period = claim.lease_seconds / 3
                claim.renew_at = now + (period if renewed else min(period / 2, _RETRY_SECONDS))
        with self._lock:
            self._renew_at = min((c.renew_at for c in self._claims.copy()), default=math.inf)

    def _send(self, service: str, rpc: str, **fields: Any) -> bool:
        request = getattr(pb, f"{rpc}Request")(**fields).SerializeToString()
        try:
            self._connection.call(service + rpc, request, time.monotonic() + _RPC_SECONDS)
        except Error:
            return False
        return True
