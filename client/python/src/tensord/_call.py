"""One call of an op: from its request to its results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _wire
from ._connection import Deadline
from ._keeper import PREFIX_DIGITS
from ._options import NO_OPTIONS, Options, encode_options, encode_usual_options, read_targets
from ._request import Request
from ._resident import Resident, described
from ._schema import pb
from ._session import new_handle
from ._sparse import in_family

# By op: the bytes before the elements of its last dense result, then that result's shape and dtype.
# A response that begins the same way needs no parsing, which is most of a small call's cost here.
_last_results: dict[str, tuple[bytes, tuple[int, ...], np.dtype[Any]]] = {}


class Call(Request):
    __slots__ = ("_handle", "_keep", "_name", "_options", "_targets")

    def run(self, options: Options) -> Any:
        return self._complete(options.device, self._prepare(options))

    def _prepare(self, options: Options) -> Deadline:
        """Decides where the results go."""
        session, returns_list = self._session, self._op.returns_list
        deadline = session.deadline(options.timeout)
        if self.residents:
            self.wait_for_operands()
        keep = bool(self.residents if options.keep is None else options.keep)
        fields = {} if options is NO_OPTIONS else options.plain_fields()
        self._targets: Sequence[Resident] = ()
        if options.out is not None or options.if_version is not None:
            self._targets, fields["out"] = read_targets(options.out, options.if_version)
            keep = False
        handle = name = None
        if not self._targets:
            handle = new_handle() if keep else session.spare_handle()
            name = handle[:PREFIX_DIGITS] if returns_list else handle
        encode = encode_options if fields or keep else encode_usual_options
        self._options = encode(keep, returns_list, name, **fields)
        self._keep, self._handle, self._name = keep, handle, name
        return deadline

    def _complete(self, device: str | None, deadline: Deadline) -> Any:
        try:
            if self._large:
                self.upload(device, deadline)
            return self._deliver(self._session.allocate(self._name, self._send, deadline), deadline)
        finally:
            # Not left to the collector: a traceback would keep them alive.
            if self.temporaries:
                self.drop_temporaries()

    def _send(self, deadline: Deadline) -> list[Any]:
        request = self.encode(self._options)
        return self._read(self._session.connection.call(self._op.path, request, deadline))

    def _read(self, response: bytes) -> list[Any]:
        op = self._op
        last = _last_results.get(op.name)
        if last is not None and response.startswith(last[0]):
            head, shape, dtype = last
            return [np.ndarray(shape, dtype, response, len(head)).copy()]
        outputs = pb.OpResult.FromString(response).outputs
        if self._targets:
            pairs = zip(self._targets, outputs, strict=True)
            return [target._update(output.resident) for target, output in pairs]
        results = [self._result(output) for output in outputs]
        if not op.returns_list and isinstance(first := results[0], np.ndarray):
            _last_results[op.name] = (_wire.result_head(first), first.shape, first.dtype)
        return results

    def _result(self, output: Any) -> Any:
        if output.HasField("resident"):
            # A part of the response would keep all of the response in memory.
            message = pb.Resident()
            message.CopyFrom(output.resident)
            return described(self._session, message, self.family)
        return in_family(_wire.decode_tensor(output), self.family)

    def _must_download(self, results: list[Any]) -> bool:
        """Whether the results were too large to come inline."""
        return (
            not (self._keep or self._targets) and bool(results) and isinstance(results[0], Resident)
        )

    def _deliver(self, results: list[Any], deadline: Deadline) -> Any:
        if self._must_download(results):
            self.drop_temporaries()
            self.temporaries = [result for result in results if isinstance(result, Resident)]
            results = [r._take(deadline) if isinstance(r, Resident) else r for r in results]
        elif self._handle is not None and not self._keep:
            self._session.keeper.spare_handles.append(self._handle)
        return results if self._op.returns_list else results[0]
