"""Python functions that run on the server, each call as one program."""

import collections
import copy
import dataclasses
import enum
import functools
import itertools
import threading
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._arrays import is_weak_scalar
from ._errors import ArgumentError, Error
from ._options import Options
from ._pipeline import Pipeline
from ._program import Program, Run, share_program
from ._request import as_tensor
from ._resident import Resident
from ._session import Session
from ._sites import Site
from ._sparse import Family
from ._trace import Symbol, Trace

_MOST_TRACES = 64
_CONSTANTS = (type(None), str, range, np.dtype, enum.Enum)


def _map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of nested tuples, lists and dicts, with whatever else they hold changed."""
    if isinstance(value, dict):
        return {key: _map_leaves(item, change) for key, item in value.items()}
    if not isinstance(value, (list, tuple)):
        return change(value)
    items = [_map_leaves(item, change) for item in value]
    return value._make(items) if hasattr(value, "_make") else type(value)(items)


def _is_constant(value: Any) -> bool:
    return is_weak_scalar(value) or isinstance(value, _CONSTANTS) or callable(value)


def _signature(value: Any, tensors: list[Any]) -> tuple[Any, ...]:
    """All that a trace can learn of an argument. Its tensors go to `tensors`, in order."""
    if isinstance(value, dict):
        return dict, *((key, _signature(item, tensors)) for key, item in value.items())
    if isinstance(value, (list, tuple)):
        return type(value), *(_signature(item, tensors) for item in value)
    if _is_constant(value):
        if not isinstance(value, Hashable):
            raise ArgumentError(
                f"a compiled function cannot take a {type(value).__name__}, which is not hashable"
            )
        # 1 equals 1.0, and 0.0 equals -0.0.
        return type(value), repr(value) if isinstance(value, (float, complex)) else value
    tensors.append(value)
    tensor = value if isinstance(value, Resident) else as_tensor(value)[0]
    return tensor.dtype, tuple(tensor.shape)


class _Traced(NamedTuple):
    program: Program
    # What the function returned, with an _Output for each tensor.
    returned: Any
    captured: dict[str, Resident]
    constants: list[Resident]
    reads_residents: bool
    family: Family | None
    sites: dict[str, Site]


@dataclasses.dataclass(frozen=True)
class _Output:
    position: int


class Compiled:
    """A function that runs on the server; see `Client.compile`. Threads may share it."""

    def __init__(self, session: Session, function: Callable[..., Any], options: Options) -> None:
        if not callable(function):
            raise ArgumentError(f"compile takes a function, not a {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._session = session
        self._function = function
        self._options = options
        self._traces: collections.OrderedDict[Hashable, _Traced] = collections.OrderedDict()
        self._lock = threading.Lock()

    def options(self, **options: Any) -> "Compiled":
        """Returns the same function with other options, which are those of an op."""
        other = copy.copy(self)
        other._options = self._options.changed(options)
        return other

    def __get__(self, instance: object, _owner: type | None = None) -> Any:
        """As a method, it is compiled for each object, whose attributes it then reads once."""
        if instance is None:
            return self
        bound = type(self)(self._session, types.MethodType(self._function, instance), self._options)
        return vars(instance).setdefault(self._function.__name__, bound)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(self._session.recorder.get(), Trace):
            return self._function(*arguments, **keywords)
        return self._run(arguments, keywords)

    def _run(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        run, traced, options = self._bind(arguments, keywords)
        try:
            results = run.run(options)
        except Error as error:
            lost = error.reason == "UNKNOWN_HANDLE" and any(
                c._handle in str(error) for c in traced.constants
            )
            if not lost:
                raise
            # The caller never stored that constant, so could not store it again.
            self._forget(traced)
            run, traced, options = self._bind(arguments, keywords)
            results = run.run(options)
        return _map_leaves(
            traced.returned, lambda leaf: results[leaf.position] if type(leaf) is _Output else leaf
        )

    def _bind(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[Run, _Traced, Options]:
        self._session.settle()
        tensors: list[Any] = []
        signature = _signature((arguments, keywords), tensors)
        traced = self._find(signature) or self._trace(signature, arguments, keywords)
        inputs = {f"x{position}": tensor for position, tensor in enumerate(tensors)}
        run = Run(self._session, traced.program, inputs | traced.captured, traced.sites)
        run.family = run.family or traced.family
        options = self._options
        if isinstance(pipeline := self._session.recorder.get(), Pipeline):
            options = pipeline.with_defaults(options)
        if options.keep is None and traced.captured:
            resident = traced.reads_residents or any(isinstance(t, Resident) for t in tensors)
            options = options._replace(keep=resident)
        return run, traced, options

    def _find(self, signature: Hashable) -> _Traced | None:
        with self._lock:
            if signature in self._traces:
                self._traces.move_to_end(signature)
            return self._traces.get(signature)

    def _forget(self, traced: _Traced) -> None:
        with self._lock:
            for signature in [key for key, value in self._traces.items() if value is traced]:
                del self._traces[signature]

    def _trace(
        self, signature: Hashable, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> _Traced:
        trace = Trace(self._session, self._options)
        names = (f"x{position}" for position in itertools.count())
        outputs: list[str] = []

        def symbol(value: Any) -> Any:
            known: Any = None if _is_constant(value) else _signature(value, [])
            return value if known is None else Symbol(trace, next(names), known)

        def output(value: Any) -> Any:
            if _is_constant(value):
                return value
            try:
                outputs.append(trace.name_of(value))
            except ArgumentError as error:
                raise ArgumentError(
                    f"a compiled function returns tensors, in tuples, lists or dicts: {error}"
                ) from None
            return _Output(len(outputs) - 1)

        symbols, named = _map_leaves((arguments, keywords), symbol)
        returned = trace.run(lambda: _map_leaves(self._function(*symbols, **named), output))
        if not outputs:
            raise ArgumentError("a compiled function must return a tensor")
        program = share_program(self._session, trace.encode(outputs))
        traced = _Traced(
            program,
            returned,
            trace.captured,
            trace.constants,
            trace.reads_residents,
            trace.family,
            trace.sites,
        )
        with self._lock:
            self._traces[signature] = traced
            if len(self._traces) > _MOST_TRACES:
                self._traces.popitem(last=False)
        return traced


def loop(
    compile_function: Callable[..., Any],
    session: Session,
    times: int,
    body: Callable[..., Any],
    state: Sequence[Any],
    until: Callable[..., Any] | None,
) -> Any:
    if not state:
        raise ArgumentError("loop: give at least one tensor for the body to start from")

    def traced(*tensors: Any) -> Any:
        trace: Any = session.recorder.get()
        return trace.loop(times, body, tensors, until)

    return compile_function(traced)(*state)
