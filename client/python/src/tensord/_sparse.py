"""Sparse tensors in the caller's process, and their exchange with SciPy."""

import enum
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._arrays import Array, as_array, as_ints
from ._errors import ArgumentError


class Sparse:
    """A sparse tensor of any rank and dtype. It shares memory with the arrays that it is given.

    Entries may come in any order, and entries with the same coordinates mean their sum.

    Args:
        indices: The coordinates of each entry: integers of shape [nnz, rank].
        values: The value of each entry: shape [nnz].
        shape: The size of each axis.

    Attributes:
        layout: "coo", or "csr" for a tensor from `Sparse.csr` or a CSR result.
    """

    def __init__(self, indices: Any, values: Any, shape: Iterable[int]) -> None:
        self._set("coo", values, shape)
        indices = as_array(indices)
        expected = (self.nnz, self.ndim)
        if indices.ndim == 1 and indices.size == self.nnz * self.ndim and self.ndim == 1:
            indices = indices.reshape(expected)
        self._index_parts = {"indices": _index_part("indices", indices, expected)}

    @classmethod
    def csr(cls, row_offsets: Any, columns: Any, values: Any, shape: Iterable[int]) -> "Sparse":
        """A matrix whose row r owns the entries from `row_offsets[r]` to `row_offsets[r + 1]`."""
        self = cls.__new__(cls)
        self._set("csr", values, shape)
        if self.ndim != 2:
            raise ArgumentError(f"Sparse: CSR needs rank 2, but the shape is {self.shape}")
        self._index_parts = {
            "row_offsets": _index_part("row_offsets", row_offsets, (self.shape[0] + 1,)),
            "columns": _index_part("columns", columns, (self.nnz,)),
        }
        return self

    def _set(self, layout: str, values: Any, shape: Iterable[int]) -> None:
        self.layout = layout
        self.shape = tuple(as_ints(shape))
        self.values = as_array(values)
        if self.values.ndim != 1:
            raise ArgumentError(f"Sparse: values needs rank 1, not shape {self.values.shape}")

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nnz(self) -> int:
        """The number of stored entries, zeros and repeats included."""
        return len(self.values)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts().values())

    @property
    def indices(self) -> Array:
        """The coordinates of each entry, [nnz, rank]. For CSR they are worked out on each use."""
        if self.layout == "coo":
            return self._index_parts["indices"]
        lengths: Array = np.diff(self.row_offsets.astype(np.int64))
        rows = np.repeat(np.arange(self.shape[0]), lengths)
        return np.stack([rows, self.columns.astype(np.int64)], axis=1)

    @property
    def row_offsets(self) -> Array:
        """CSR only: where each row's entries start, then their total."""
        return self._csr_part("row_offsets")

    @property
    def columns(self) -> Array:
        """CSR only: the column of each entry."""
        return self._csr_part("columns")

    def _csr_part(self, name: str) -> Array:
        if self.layout != "csr":
            raise AttributeError(f"a COO tensor has no {name}; use indices")
        return self._index_parts[name]

    def parts(self) -> dict[str, Array]:
        """The stored arrays by name: the index arrays, then the values."""
        return {**self._index_parts, "values": self.values}

    def to_scipy(self) -> Any:
        """Returns a `scipy.sparse.coo_array` or `csr_array` with the same entries."""
        return _to_scipy(self, Family.SCIPY_ARRAY)

    def __repr__(self) -> str:
        return f"tensord.Sparse({self.dtype}{list(self.shape)}, {self.layout}, nnz={self.nnz})"


def _index_part(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    array = as_array(value)
    if array.size == 0 and 0 in shape:
        return np.empty(shape, np.int64)
    if array.dtype.kind not in "iu":
        raise ArgumentError(f"Sparse: {name} must hold integers, not {array.dtype}")
    if array.shape != shape:
        raise ArgumentError(f"Sparse: {name} must have shape {shape}, not {array.shape}")
    return array


def from_parts(layout: str, parts: list[Array], shape: Iterable[int]) -> Sparse:
    """The inverse of `Sparse.parts`."""
    make: Any = Sparse.csr if layout == "csr" else Sparse
    sparse: Sparse = make(*parts, shape)
    return sparse


class Family(enum.Enum):
    """The type that a sparse operand came in, and so the type that sparse results take."""

    TENSORD = "tensord"
    SCIPY_ARRAY = "array"
    SCIPY_MATRIX = "matrix"


def family_of(value: Any) -> Family | None:
    """None for anything that is not sparse."""
    if isinstance(value, Sparse):
        return Family.TENSORD
    scipy = sys.modules.get("scipy.sparse")
    if scipy is None or not scipy.issparse(value):
        return None
    return Family.SCIPY_MATRIX if isinstance(value, scipy.spmatrix) else Family.SCIPY_ARRAY


def as_sparse(value: Any) -> Sparse:
    """Reads a `Sparse` or any SciPy format. CSR stays CSR, and the other formats become COO."""
    if isinstance(value, Sparse):
        return value
    if value.format == "csr" and value.ndim == 2:
        nnz = value.indptr[-1]  # SciPy's arrays may have room to spare.
        return Sparse.csr(value.indptr, value.indices[:nnz], value.data[:nnz], value.shape)
    coo = value.tocoo(copy=False)
    coordinates = coo.coords if hasattr(coo, "coords") else (coo.row, coo.col)
    return Sparse(np.stack(coordinates, axis=1), coo.data, coo.shape)


def in_family(value: Array | Sparse, family: Family | None) -> Any:
    """Gives a sparse result the type of `family`, if that type can hold it."""
    if not isinstance(value, Sparse) or family in (None, Family.TENSORD):
        return value
    try:
        return _to_scipy(value, family)
    except (OverflowError, TypeError, ValueError):
        return value


def _to_scipy(sparse: Sparse, family: Family) -> Any:
    import scipy.sparse

    if sparse.dtype.name.endswith("float16"):
        raise ValueError(f"scipy.sparse cannot hold {sparse.dtype}")
    make = getattr(scipy.sparse, f"{sparse.layout}_{family.value}")
    if sparse.layout == "csr":
        return make((sparse.values, sparse.columns, sparse.row_offsets), shape=sparse.shape)
    return make((sparse.values, tuple(axis.copy() for axis in sparse.indices.T)), sparse.shape)
