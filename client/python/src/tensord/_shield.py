"""Keeps Ctrl-C out of code that it would damage.

Python raises a signal handler's exception on the main thread, between any two steps. grpcio and
`threading` take locks in Python code, and such an exception can leave one held for good. One of
grpcio's is shared by the whole process, so every other thread would block at its next call.
Making calls on another thread would avoid that too, but costs two hand-offs for each.
"""

# The wrappers in `signal` would cost every call some microseconds.
import _signal  # type: ignore[import-not-found]
import contextlib
import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")

# Those whose handlers programs use to raise an exception.
_NAMES = ("SIGINT", "SIGTERM", "SIGALRM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_SIGNALS = [int(getattr(signal, name)) for name in _NAMES if hasattr(signal, name)]


class _Shield:
    """Stands in for the signal handlers. It runs them at once, and holds what they raise."""

    __slots__ = ("cancel", "canceller", "caught", "handlers", "thread")

    def __init__(self, cancel: Callable[[], None] | None) -> None:
        self.cancel = cancel
        self.canceller: threading.Thread | None = None
        self.caught: BaseException | None = None
        self.handlers: dict[int, Any] = {}
        self.thread: int | None = threading.get_ident()

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self.handlers[number](number, frame)
        except BaseException as error:
            # It has outlived its call, or is in a child that another thread forked.
            if self.thread != threading.get_ident():
                raise
            self.caught = error
            cancel, self.cancel = self.cancel, None
            if cancel is not None:
                # Not on this thread, which may be anywhere inside the call.
                canceller = threading.Thread(target=cancel, name="tensord cancel", daemon=True)
                with contextlib.suppress(RuntimeError):  # No thread starts while Python exits.
                    canceller.start()
                    self.canceller = canceller

    def install(self) -> None:
        for number in _SIGNALS:
            if callable(handler := _signal.getsignal(number)):
                self.handlers[number] = handler
                try:
                    _signal.signal(number, self)
                except ValueError:  # Signals do not reach this thread or interpreter.
                    return

    def remove(self) -> None:
        self.cancel = None
        try:
            if self.canceller is not None:
                self.canceller.join()
                self.canceller = None
            for number in reversed(self.handlers):
                # A handler may have put another in its place.
                if _signal.getsignal(number) is self:
                    _signal.signal(number, self.handlers[number])
        finally:
            self.thread = None
        if self.caught is not None:
            try:
                raise self.caught from None
            finally:
                self.caught = None  # Its traceback refers to this object.


def shielded(
    function: Callable[..., T], *arguments: Any, cancel: Callable[[], None] | None = None
) -> T:
    """Calls `function`. What a signal handler raises meanwhile is raised once it has ended.

    `cancel` then runs on another thread, and must make `function` end soon.
    """
    shield = _Shield(cancel)
    try:
        shield.install()
        return function(*arguments)
    finally:
        shield.remove()
