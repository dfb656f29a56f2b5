"""From the arguments of an op to the bytes of its request."""

from typing import Any

import numpy as np

from . import _wire
from ._arrays import Array, as_array, describe, is_weak_scalar
from ._catalog import TENSOR, Op, Parameter
from ._connection import Deadline
from ._dtypes import dtype_number
from ._errors import ArgumentError
from ._resident import Pending, Resident, store
from ._schema import pb
from ._session import Session
from ._sparse import Family, Sparse, as_sparse, family_of

# Past this size, chunks are faster than one message, round trips and all.
MAX_INLINE_OPERAND_BYTES = 4 << 20
# Well within the server's limit for a request.
_MAX_INLINE_REQUEST_BYTES = 32 << 20
_MOST_RESULTS = 1 << 16


def as_tensor(value: Any) -> tuple[Array | Sparse, Family | None]:
    """Reads a tensor that is in this process."""
    family = family_of(value)
    return as_array(value) if family is None else as_sparse(value), family


class Request:
    """Reads every argument when made, so that a wrong one fails before anything is sent."""

    __slots__ = (
        "_inline_bytes",
        "_large",
        "_length",
        "_op",
        "_pieces",
        "_session",
        "family",
        "residents",
        "temporaries",
    )

    def __init__(self, session: Session, op: Op, arguments: tuple[Any, ...]) -> None:
        self._session = session
        self._op = op
        self._pieces: _wire.Pieces = []
        self._inline_bytes = 0
        # The operands to upload: where each belongs in _pieces, its field number and its value.
        self._large: list[tuple[int, int, Array | Sparse]] = []
        self._length: Any = op.length
        # Held, so that none is released before the call ends.
        self.residents: list[Resident] = []
        self.temporaries: list[Resident] = []
        self.family: Family | None = None
        fields: dict[Any, Any] = {}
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
            self._length = fields.get(self._length, self._length)
            self._pieces.append(op.request(**fields).SerializeToString())

    def count_results(self) -> int:
        """For a step, whose results need names before the server has seen it."""
        if not 0 < self._length <= _MOST_RESULTS:
            raise ArgumentError(
                f"{self._op.rpc}: {self._op.length} makes {self._length} results; "
                f"there must be from 1 to {_MOST_RESULTS}"
            )
        return int(self._length)

    @property
    def is_inline(self) -> bool:
        return not self._large

    def wait_for_operands(self, own: Pending | None = None) -> None:
        """Lets the pipelines that write them, apart from the caller's `own`, do so first."""
        for tensor in self.residents:
            if (pending := tensor._pending) is not None and pending is not own:
                pending.wait()

    def upload(self, device: str | None, deadline: Deadline) -> None:
        """Makes the large operands resident, among the `temporaries`."""
        handles: dict[int, str] = {}  # An array that is passed twice is sent once.
        for position, number, tensor in self._large:
            if id(tensor) not in handles:
                self.temporaries.append(store(self._session, tensor, None, deadline, device=device))
                handles[id(tensor)] = self.temporaries[-1].handle
            self._pieces[position] = _wire.encode_handle(number, handles[id(tensor)])

    def encode(self, options: bytes = b"") -> bytes:
        """After `upload`, unless it `is_inline`."""
        return b"".join((*self._pieces, options))

    def drop_temporaries(self) -> None:
        while self.temporaries:
            self.temporaries.pop()._drop()

    def _add_operands(self, parameter: Parameter, values: Any) -> None:
        if family_of(values) is not None or not np.iterable(values):
            raise ArgumentError(f"expected a list of tensors, not {describe(values)}")
        count = 0
        for value in values:
            self._add_operand(parameter.number, value)
            count += 1
        if parameter.name == self._length:
            self._length = count

    def _add_operand(self, number: int, value: Any) -> None:
        if type(value) is np.ndarray:
            self._add_tensor(number, value)
        elif isinstance(value, Resident):
            self.family = self.family or value._family
            self.residents.append(value)
            self._pieces.append(_wire.encode_handle(number, value._handle))
        elif is_weak_scalar(value):
            self._pieces.append(_wire.encode_scalar(number, value))
        else:
            tensor, family = as_tensor(value)
            self.family = self.family or family
            if _has_no_dtype(value):
                empty = pb.Tensor(dense={"shape": tensor.shape})
                self._pieces.append(_wire.field(number, empty.SerializeToString()))
            else:
                self._add_tensor(number, tensor)

    def _add_tensor(self, number: int, tensor: Array | Sparse) -> None:
        size = tensor.nbytes
        if size > MAX_INLINE_OPERAND_BYTES or self._inline_bytes + size > _MAX_INLINE_REQUEST_BYTES:
            dtype_number(tensor.dtype)
            self._large.append((len(self._pieces), number, tensor))
            self._pieces.append(None)
        else:
            self._inline_bytes += size
            self._pieces += _wire.encode_tensor(number, tensor)


def _has_no_dtype(value: Any) -> bool:
    """Lists without a number in them leave the dtype to the op, so they can be indices."""
    return isinstance(value, (list, tuple, range)) and all(map(_has_no_dtype, value))
