"""One call of an op: from arguments to a request, and from the response to results."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from . import _wire
from ._arrays import Array, as_array, describe
from ._catalog import TENSOR, Op, Parameter
from ._connection import Deadline
from ._dtypes import dtype_number
from ._errors import ArgumentError
from ._keeper import PREFIX_DIGITS
from ._options import encode_options, encode_usual_options, option_fields, read_targets
from ._resident import Resident, store
from ._schema import pb
from ._session import Session, new_handle
from ._sparse import Family, Sparse, as_sparse, family_of, in_family

# Past this size, chunks are faster than one message, round trips and all.
MAX_INLINE_OPERAND_BYTES = 4 << 20
# Well within the server's limit for a request.
_MAX_INLINE_REQUEST_BYTES = 32 << 20

# By op: the bytes before the elements of its last dense result, then that result's shape and dtype.
# A response that begins the same way needs no parsing, which is most of a small call's cost here.
_last_results: dict[str, tuple[bytes, tuple[int, ...], np.dtype[Any]]] = {}


def as_tensor(value: Any) -> tuple[Array | Sparse, Family | None]:
    """Reads a tensor that is in this process."""
    family = family_of(value)
    return as_array(value) if family is None else as_sparse(value), family


class Call:
    """Reads every argument when made, so that a wrong one fails before anything is sent."""

    __slots__ = (
        "_family",
        "_inline_bytes",
        "_large",
        "_op",
        "_pieces",
        "_residents",
        "_session",
        "_temporaries",
    )

    def __init__(self, session: Session, op: Op, arguments: tuple[Any, ...]) -> None:
        self._session = session
        self._op = op
        self._pieces: _wire.Pieces = []
        self._inline_bytes = 0
        # The operands to upload: where each belongs in _pieces, its field number and its value.
        self._large: list[tuple[int, int, Array | Sparse]] = []
        # Held, so that none is released before the call ends.
        self._residents: list[Resident] = []
        self._temporaries: list[Resident] = []
        self._family: Family | None = None
        fields = {}
        for parameter, value in zip(op.parameters, arguments, strict=True):
            if parameter.default_text is not None and (value is None or value is parameter.default):
                continue
            try:
                if parameter.kind is TENSOR:
                    self._add_operand(parameter.number, value)
                elif parameter.kind.convert is None:
                    self._add_operands(parameter, value)
                else:
                    fields[parameter.name] = parameter.kind.convert(value)
            except ArgumentError as error:
                raise ArgumentError(f"{op.rpc}: {parameter.name}: {error}") from error.__cause__
        if fields:
            self._pieces.append(op.request(**fields).SerializeToString())

    def run(
        self,
        device: str | None,
        keep: bool | None,
        out: Any,
        if_version: Any,
        priority: str | None,
        allow_tf32: bool | None,
        lease: float | None,
        timeout: float | None,
    ) -> Any:
        session, op = self._session, self._op
        deadline = session.deadline(timeout)
        keep = bool(self._residents if keep is None else keep)
        fields: dict[str, Any] = {}
        targets: Sequence[Resident] = ()
        if device is not None or priority is not None or lease is not None:
            fields = option_fields(device=device, priority=priority, lease=lease)
        if allow_tf32:
            fields["allow_tf32"] = True
        if out is not None or if_version is not None:
            targets, fields["out"] = read_targets(out, if_version)
            keep = False
        handle = name = None
        if not targets:
            handle = new_handle() if keep else session.spare_handle()
            name = handle[:PREFIX_DIGITS] if op.returns_list else handle
        encode = encode_options if fields or keep else encode_usual_options
        self._pieces.append(encode(keep, op.returns_list, name, **fields))
        try:
            if self._large:
                self._upload(device, deadline)
            results = session.allocate(name, self._send, targets, deadline)
            if handle is not None and not (results and isinstance(results[0], Resident)):
                session.keeper.spare_handles.append(handle)
            elif not keep and not targets:
                results = self._fetch(results, deadline)
        finally:
            # Not left to the collector: a traceback would keep them alive.
            if self._temporaries:
                self._drop_temporaries()
        return results if op.returns_list else results[0]

    @contextlib.contextmanager
    def request(self, device: str | None, deadline: Deadline) -> Iterator[bytes]:
        """The request without options, in place of `run`. Large operands are resident meanwhile."""
        try:
            self._upload(device, deadline)
            yield b"".join(self._pieces)
        finally:
            self._drop_temporaries()

    def _add_operands(self, parameter: Parameter, values: Any) -> None:
        if family_of(values) is not None or not np.iterable(values):
            raise ArgumentError(f"expected a list of tensors, not {describe(values)}")
        for value in values:
            self._add_operand(parameter.number, value)

    def _add_operand(self, number: int, value: Any) -> None:
        if type(value) is np.ndarray:
            self._add_tensor(number, value)
        elif isinstance(value, Resident):
            self._residents.append(value)
            self._family = self._family or value._family
            self._pieces.append(_wire.encode_handle(number, value.handle))
        elif isinstance(value, (int, float, complex)) and not isinstance(value, np.generic):
            self._add_message(number, pb.Tensor(scalar=_wire.scalar_message(value)))
        else:
            tensor, family = as_tensor(value)
            self._family = self._family or family
            if _has_no_dtype(value):
                self._add_message(number, pb.Tensor(dense={"shape": tensor.shape}))
            else:
                self._add_tensor(number, tensor)

    def _add_message(self, number: int, tensor: Any) -> None:
        self._pieces.append(_wire.field(number, tensor.SerializeToString()))

    def _add_tensor(self, number: int, tensor: Array | Sparse) -> None:
        size = tensor.nbytes
        if size > MAX_INLINE_OPERAND_BYTES or self._inline_bytes + size > _MAX_INLINE_REQUEST_BYTES:
            dtype_number(tensor.dtype)
            self._large.append((len(self._pieces), number, tensor))
            self._pieces.append(None)
        else:
            self._inline_bytes += size
            self._pieces += _wire.encode_tensor(number, tensor)

    def _upload(self, device: str | None, deadline: Deadline) -> None:
        handles: dict[int, str] = {}  # An array that is passed twice is sent once.
        for position, number, tensor in self._large:
            if id(tensor) not in handles:
                self._temporaries.append(
                    store(self._session, tensor, None, deadline, device=device)
                )
                handles[id(tensor)] = self._temporaries[-1].handle
            self._pieces[position] = _wire.encode_handle(number, handles[id(tensor)])

    def _send(self, targets: Sequence[Resident], deadline: Deadline) -> list[Any]:
        op = self._op
        response = self._session.connection.call(op.path, b"".join(self._pieces), deadline)
        last = _last_results.get(op.name)
        if last is not None and response.startswith(last[0]):
            head, shape, dtype = last
            return [np.ndarray(shape, dtype, response, len(head)).copy()]
        outputs = pb.OpResult.FromString(response).outputs
        if targets:
            return [t._update(o.resident) for t, o in zip(targets, outputs, strict=True)]
        results = [self._result(output) for output in outputs]
        if not op.returns_list and isinstance(first := results[0], np.ndarray):
            _last_results[op.name] = (_wire.result_head(first), first.shape, first.dtype)
        return results

    def _result(self, output: Any) -> Any:
        if output.HasField("resident"):
            # A part of the response would keep all of the response in memory.
            message = pb.Resident()
            message.CopyFrom(output.resident)
            return Resident(self._session, message, self._family)
        return in_family(_wire.decode_tensor(output), self._family)

    def _fetch(self, results: list[Any], deadline: Deadline) -> list[Any]:
        """Downloads the results that were too large to come inline."""
        self._drop_temporaries()
        self._temporaries = [result for result in results if isinstance(result, Resident)]
        return [r._take(deadline) if isinstance(r, Resident) else r for r in results]

    def _drop_temporaries(self) -> None:
        while self._temporaries:
            self._temporaries.pop()._drop()


def _has_no_dtype(value: Any) -> bool:
    """Lists without a number in them leave the dtype to the op, so they can be indices."""
    return isinstance(value, (list, tuple, range)) and all(map(_has_no_dtype, value))
