"""Op calls that return at once, with results that the server has yet to compute."""

import collections
import copy
import os
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import grpc

from . import _wire
from ._call import Call
from ._catalog import Op
from ._errors import Error
from ._options import NO_OPTIONS, Options, options_field, read_targets
from ._pipeline_stream import Stream
from ._request import Request
from ._resident import Resident
from ._schema import SCHEMA, pb
from ._session import Session
from ._sites import Site, describe_site, find_site
from ._trace import Trace
from ._transfer import CHUNK_BYTES

# Waiting for the server after this much bounds what both ends hold, and the size of a message.
_MOST_STEPS_AHEAD = 8192
_MOST_BYTES_AHEAD = 16 << 20
_OPTIONS = ("device", "priority", "allow_tf32", "merge", "lease", "timeout")
_CODES = {code.value[0]: code for code in grpc.StatusCode}

_open: "weakref.WeakSet[Pipeline]" = weakref.WeakSet()


class _Result(weakref.ref[Resident]):
    """As with a Claim, no Python code runs when the tensor dies."""

    __slots__ = ("handle",)
    handle: str


class _Failure:
    """Stands for the pipeline in a result that it will never give."""

    def __init__(self, error: Error) -> None:
        self._error = copy.copy(error)

    def wait(self, fetch: Resident | None = None, timeout: float | None = None) -> Any:
        raise copy.copy(self._error)


class Pipeline:
    """Takes the op calls of its `with` block. Any thread may wait for its results."""

    def __init__(self, session: Session, given: dict[str, Any]) -> None:
        self.session = session
        self._options = options = NO_OPTIONS.changed(given, _OPTIONS)
        raw = SCHEMA.enum("Encoding")["raw"]
        common = pb.CallOptions(
            encoding=raw, max_inline_bytes=CHUNK_BYTES, **options.plain_fields()
        )
        self._common = options_field(common)
        self._lock = threading.RLock()
        self._new_stream()
        self._ended = False
        # What a wait by another thread has found, and the block's own has yet to hear.
        self._unreported: Error | None = None
        self._dropped: collections.deque[_Result] = collections.deque()
        self._start_round()

    def _new_stream(self) -> None:
        self._stream = Stream(self.session.connection, self._common, self._take_spent, self._lock)
        # The position in the stream of this round's first step.
        self._first_step = 0

    def _start_round(self) -> None:
        """A round is what happens between two answers of the server."""
        self._prefix = os.urandom(12).hex()
        self._handles_made = 0
        self._bytes = 0
        self._sites: list[Site] = []
        self._results: dict[str, _Result] = {}
        # Older tensors that the steps use, so that none is released too soon.
        self._held: dict[int, Resident] = {}

    def __enter__(self) -> None:
        self._settle_outer()
        self._begin()

    def _settle_outer(self) -> None:
        if isinstance(outer := self.session.recorder.get(), Pipeline):
            outer.settle()

    def _begin(self) -> None:
        # In a compiled function, steps do not wait anyway.
        outer = self.session.recorder.get()
        self._token = self.session.recorder.set(outer if isinstance(outer, Trace) else self)
        _open.add(self)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.session.recorder.reset(self._token)
        self._end(kind)

    def _handle_of(self, tensor: Resident) -> str:
        return tensor._handle if tensor._pending is self else tensor.handle

    def call(self, op: Op, arguments: tuple[Any, ...], options: Options) -> Any:
        if self._runs_alone(options):
            self.settle()
            return Call(self.session, op, arguments).run(self.with_defaults(options))
        return self._add(op, Request(self.session, op, arguments), options, find_site())

    def with_defaults(self, options: Options) -> Options:
        """For a call in the block that is not a step."""
        unset = (name for name in _OPTIONS if getattr(options, name) is None)
        return (
            options
            if self._ended
            else options.changed({name: getattr(self._options, name) for name in unset})
        )

    def settle(self) -> None:
        with self._lock:
            self._report()
            if self._sites:
                self._finish_round(None, None)

    def wait(self, fetch: Resident | None = None, timeout: float | None = None) -> Any:
        with self._lock:
            if own := self.session.recorder.get() is self:
                self._report()
            try:
                return self._finish_round(fetch, timeout) if self._sites else None
            except BaseException as error:
                if not own:
                    self._unreported = (
                        copy.copy(error) if isinstance(error, Error) else _cancelled()
                    )
                raise

    def _report(self) -> None:
        if self._unreported is not None:
            error, self._unreported = self._unreported, None
            raise error

    def _runs_alone(self, options: Options) -> bool:
        """Whether the caller wants the answer. A task made in the block may also outlive it."""
        asked = options is not NO_OPTIONS and (options.keep is False or options.timeout is not None)
        return asked or self._ended

    def _is_full(self) -> bool:
        return len(self._sites) >= _MOST_STEPS_AHEAD or self._bytes >= _MOST_BYTES_AHEAD

    def _add(self, op: Op, step: Request, options: Options, site: Site) -> Any:
        # These may wait for another pipeline, which may be waiting for this one's lock.
        step.wait_for_operands(self)
        targets, own_options = ((), b"") if options is NO_OPTIONS else self._read(options)
        with self._lock:
            if self._unreported is not None or self._is_full():
                self.settle()
            if not step.is_inline:
                self._upload(step, options.device or self._options.device)
            results = targets or [self._new_result(step) for _ in range(step.count_results())]
            handles = () if targets else [result._handle for result in results]
            message = _wire.encode_step(op.rpc, step.encode(own_options), handles)
            self._sites.append(site)
            self._stream.add(message)
            self._bytes += len(message)
            for tensor in (*step.residents, *targets):
                if tensor._pending is not self:
                    self._held[id(tensor)] = tensor
            for tensor in targets:
                tensor._pending = self
        return list(results) if op.returns_list else results[0]

    def _read(self, options: Options) -> tuple[Sequence[Resident], bytes]:
        fields = options.plain_fields()
        targets: Sequence[Resident] = ()
        if options.out is not None or options.if_version is not None:
            targets, fields["out"] = read_targets(options.out, options.if_version, self._handle_of)
        return targets, options_field(pb.CallOptions(**fields))

    def _upload(self, step: Request, device: str | None) -> None:
        try:
            step.upload(device, self.session.deadline(self._options.timeout))
        except BaseException:
            step.drop_temporaries()
            raise
        step.residents += step.temporaries
        self._bytes += sum(tensor.nbytes for tensor in step.temporaries)

    def _new_result(self, step: Request) -> Resident:
        handle = f"{self._prefix}{self._handles_made:08x}"
        self._handles_made += 1
        tensor: Resident = self.session.resident_type(self.session, handle, step.family, self)
        self._results[handle] = result = _Result(tensor, self._dropped.append)
        result.handle = handle
        return tensor

    def _take_spent(self) -> list[str]:
        handles = [self._dropped.popleft().handle for _ in range(len(self._dropped))]
        return [handle for handle in handles if self._results.pop(handle, None) is not None]

    def _unsettled(self) -> list[Resident]:
        made = [tensor for result in self._results.values() if (tensor := result()) is not None]
        return made + [tensor for tensor in self._held.values() if tensor._pending is self]

    def _finish_round(self, fetch: Resident | None, timeout: float | None) -> Any:
        deadline = self.session.deadline(self._options.timeout if timeout is None else timeout)
        tensors = self._unsettled()
        handles = [tensor._handle for tensor in tensors]
        wanted = [] if fetch is None else [fetch._handle]
        try:
            response = self._stream.ask(deadline, fetch=wanted, describe=handles, keep=handles)
        except BaseException as error:
            self._break_off(tensors, error if isinstance(error, Error) else _cancelled())
            raise
        failure = self._explain(response.failure) if response.HasField("failure") else None
        for tensor, message in zip(tensors, response.descriptions, strict=True):
            self._resolve(tensor, copy.copy(message), failure)
        self._first_step += len(self._sites)
        self._start_round()
        if failure is not None:
            raise failure
        if wanted and response.values[0].WhichOneof("kind") in ("dense", "sparse"):
            return _wire.decode_tensor(response.values[0])
        return None

    def _explain(self, failure: Any) -> Error:
        site = describe_site(self._sites[failure.step - self._first_step])
        return Error(f"{failure.message} (at {site})", _CODES[failure.code], failure.reason)

    def _resolve(self, tensor: Resident, message: Any, failure: Error | None) -> None:
        if tensor._latest is not None:
            if tensor._update(message)._pending is self:
                tensor._pending = None
        elif message.handle:
            tensor._describe(message)._pending = None
        else:
            gone = Error("the result was released", grpc.StatusCode.NOT_FOUND, "UNKNOWN_HANDLE")
            tensor._pending = _Failure(failure or gone)

    def _break_off(self, tensors: list[Resident], error: Error) -> None:
        """Ends the stream, and with it the results of this round. Later steps open another."""
        self._stream.cancel()
        self._fail(tensors, error)
        for tensor in tensors:
            if tensor._latest is None:
                self.session.keeper.abandon(tensor._handle)
        self._new_stream()

    def _fail(self, tensors: list[Resident], error: Error) -> None:
        for tensor in tensors:
            tensor._pending = _Failure(error) if tensor._latest is None else None
        self._start_round()

    def _end(self, raised: type[BaseException] | None) -> None:
        """The steps before an ordinary exception still run, as they would without a pipeline."""
        with self._lock:
            self._ended = True
            try:
                if raised is not None and not issubclass(raised, Exception):
                    self._break_off(self._unsettled(), _cancelled())
                else:
                    self.settle()
            finally:
                self._stream.cancel()
                _open.discard(self)

    def forget_after_fork(self) -> None:
        self._lock, self._ended = threading.RLock(), True
        self._new_stream()
        message = "the result is in a pipeline of the parent process"
        self._fail(self._unsettled(), Error(message, grpc.StatusCode.FAILED_PRECONDITION))


def _cancelled() -> Error:
    return Error("the pipeline was interrupted before this result", grpc.StatusCode.CANCELLED)


def _forget_after_fork() -> None:
    for pipeline in _open:
        pipeline.forget_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)
