"""Tensors that live on the server."""

import math
from typing import Any, NoReturn, Protocol

import numpy as np

from . import _transfer
from ._arrays import Array, as_int
from ._catalog import as_str
from ._connection import TENSORS, Deadline
from ._dtypes import DTYPE_NAMES, numpy_dtype
from ._errors import ArgumentError
from ._keeper import Claim
from ._operators import Operators
from ._schema import LAYOUT_NAMES, LAYOUTS, pb
from ._session import Session, new_handle
from ._sparse import Family, in_family


class Pending(Protocol):
    """A pipeline, as the tensors that it has yet to write see it."""

    def wait(self, fetch: "Resident | None" = None, timeout: float | None = None) -> Any:
        """Brings them up to date, or raises. Returns the value of `fetch`, if it is at hand."""


class Resident(Operators):
    """A tensor on the server, from `Client.put`, an op or `Client.attach`.

    Its lease is renewed while this object lives. If the object owns the tensor, dropping the object
    or leaving its `with` block releases the tensor. Its properties cost no round trip, except that
    those of a pipeline's result wait for the pipeline. Operators call ops, as on a NumPy array.
    """

    __slots__ = ("__weakref__", "_claim", "_family", "_handle", "_latest", "_pending", "_session")

    def __init__(
        self,
        session: Session,
        handle: str,
        family: Family | None,
        pending: Pending | None = None,
    ) -> None:
        self._session = session
        self._handle = handle
        self._family = family
        self._pending = pending
        self._latest: Any = None
        self._claim: Claim | None = None

    @property
    def _message(self) -> Any:
        if self._pending is not None:
            self._pending.wait()
        return self._latest

    @property
    def handle(self) -> str:
        """What names the tensor to any client of the same server."""
        if self._pending is not None:
            self._pending.wait()
        return self._handle

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._message.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._message.shape)

    @property
    def ndim(self) -> int:
        return len(self._message.shape)

    @property
    def layout(self) -> str:
        """One of "dense", "coo" and "csr"."""
        return LAYOUT_NAMES[self._message.layout]

    @property
    def nnz(self) -> int | None:
        """The number of stored entries of a sparse tensor; None for a dense one."""
        return None if self.layout == "dense" else int(self._message.nnz)

    @property
    def nbytes(self) -> int:
        """The size of a download."""
        return int(self._message.size_bytes)

    @property
    def device(self) -> str:
        return str(self._message.device)

    @property
    def lease(self) -> float:
        """How many seconds the tensor would outlive its last use or renewal."""
        return float(self._message.lease_seconds)

    @property
    def version(self) -> int:
        """1 at first, and 1 more for each write. `refresh` picks up the writes of others."""
        return int(self._message.version)

    def numpy(
        self, start: int | None = None, stop: int | None = None, *, timeout: float | None = None
    ) -> Any:
        """Downloads the tensor, or the rows `[start:stop]` of a dense one.

        A sparse tensor comes back in the type that it went in: SciPy's or `tensord.Sparse`.
        """
        whole, pending = start is None and stop is None, self._pending
        if whole and pending is not None and (value := pending.wait(self, timeout)) is not None:
            return in_family(value, self._family)
        connection, deadline = self._session.connection, self._session.begin(timeout)
        if whole:
            return in_family(_transfer.fetch(connection, self._message, deadline), self._family)
        if self.layout != "dense" or self.ndim == 0:
            raise ArgumentError(f"numpy: a range of rows needs a dense tensor with rows: {self}")
        bounds = [None if bound is None else as_int(bound) for bound in (start, stop)]
        rows = range(self.shape[0])[slice(*bounds)]
        return _transfer.fetch_rows(connection, self._message, rows, deadline)

    def item(self, *, timeout: float | None = None) -> Any:
        """Downloads a tensor of one element, as a Python number."""
        # A pipeline's answer has the value too, so that asking for the shape first would cost more.
        if self._pending is None and math.prod(self.shape) != 1:
            raise ArgumentError(f"{self} is not one number; compare its numpy(), or use `is`")
        value = Resident.numpy(self, timeout=timeout)
        if not isinstance(value, np.ndarray):
            raise ArgumentError(f"{self} is sparse; use its numpy(), or the op to_dense")
        return value.item() if value.size == 1 else Resident.item(self)

    def to(self, device: str, *, timeout: float | None = None) -> "Resident":
        """Returns this tensor if it is on `device`, and otherwise a copy there."""
        if device == self.device:
            return self
        deadline = self._session.begin(timeout)
        return store(self._session, self.handle, self._family, deadline, device=as_str(device))

    def refresh(self, *, timeout: float | None = None) -> "Resident":
        """Reads the current version from the server, and returns this object."""
        return self._update(
            self._session.request(TENSORS + "Describe", timeout, handle=self.handle)
        )

    def release(self, *, timeout: float | None = None) -> None:
        """Frees the tensor now, whoever owns it. Releasing it again does nothing."""
        if not (self._session.connection.closed and self._claim and self._claim.owned):
            self._session.request(TENSORS + "Release", timeout, handles=[self.handle])
            self.detach()
            self._drop()

    def detach(self) -> str:
        """Gives up ownership and returns `handle`. The tensor then outlives this object."""
        handle = self.handle
        if self._claim is not None:
            self._claim.owned = False
        return handle

    def _describe(self, message: Any, *, owned: bool = True, renewed: bool = True) -> "Resident":
        """Takes the server's first word of the tensor."""
        self._latest = message
        if message.layout == LAYOUTS["dense"]:
            self._family = None
        if renewed:
            self._claim = self._session.keeper.hold(self, message, owned)
        return self

    def _update(self, message: Any) -> "Resident":
        # Answers to concurrent writes arrive in any order.
        if message.version >= self._latest.version:
            self._latest = message
        return self

    def _drop(self) -> None:
        if self._claim is not None:
            self._session.keeper.drop(self._claim)

    def _take(self, deadline: Deadline) -> Any:
        """Downloads the tensor and releases it."""
        value = _transfer.fetch(self._session.connection, self._message, deadline, release=True)
        self.detach()
        return in_family(value, self._family)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.layout != "dense":
            raise ArgumentError(f"{self} is sparse; use its numpy(), or the op to_dense")
        if copy is False:
            raise ArgumentError("a resident tensor cannot become an array without a copy")
        return np.asarray(Resident.numpy(self), dtype)

    def __bool__(self) -> bool:
        return bool(Resident.item(self))

    def __float__(self) -> float:
        return float(Resident.item(self))

    def __int__(self) -> int:
        return int(Resident.item(self))

    def __complex__(self) -> complex:
        return complex(Resident.item(self))

    def __enter__(self) -> "Resident":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._session.settle()
        finally:
            self._drop()
            self._session.keeper.flush()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a resident tensor cannot be pickled or copied; "
            "pass its numpy(), or its handle for Client.attach"
        )

    def __repr__(self) -> str:
        if self._pending is not None:
            return f"tensord.Resident(from a pipeline, handle={self._handle!r})"
        entries = "" if self.nnz is None else f", {self.layout}, nnz={self.nnz}"
        return (
            f"tensord.Resident({DTYPE_NAMES[self._message.dtype]}{list(self.shape)}{entries}, "
            f"version={self.version}, handle={self.handle!r})"
        )


def described(
    session: Session, message: Any, family: Family | None = None, **claim: bool
) -> Resident:
    """The tensor of a Resident message. By default it is `owned` and `renewed`."""
    tensor: Resident = session.resident_type(session, message.handle, family)
    return tensor._describe(message, **claim)


def store(
    session: Session,
    value: _transfer.Source,
    family: Family | None,
    deadline: Deadline,
    **options: Any,
) -> Resident:
    """Makes a resident tensor that the caller owns. `options` are fields of StoreOptions."""
    message = pb.StoreOptions(handle=new_handle(), **options)

    def call() -> Resident:
        stored = _transfer.store(session.connection, value, message, deadline)
        return described(session, stored, family)

    return session.allocate(message.handle, call)
