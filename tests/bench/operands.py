"""Recipes for seeded random operands, and the forms in which operands and results travel."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass
class Sparse:
    """Entries with their coordinates, and the layout in which tensord is to hold them."""

    shape: tuple[int, ...]
    indices: np.ndarray
    values: np.ndarray
    layout: str = "coo"
    canonical: bool = True

    def row_offsets(self) -> np.ndarray:
        return np.searchsorted(self.indices[:, 0], np.arange(self.shape[0] + 1))


@dataclass
class Rows:
    """An index that names whole rows: `ids[:, None]`, repeated `width` times."""

    ids: np.ndarray
    width: int

    def expanded(self) -> np.ndarray:
        return np.broadcast_to(self.ids[:, None], (len(self.ids), self.width))


@dataclass(frozen=True, repr=False)
class Recipe:
    """Makes an operand from a random generator. Its `repr` names it in the tables."""

    label: str
    make: Callable[[np.random.Generator], object]

    def __repr__(self) -> str:
        return self.label


def _size(size: int) -> str:
    return f"2^{size.bit_length() - 1}" if size > 8192 and size.bit_count() == 1 else str(size)


def _label(dtype: str, shape: tuple[int, ...], *notes: str) -> str:
    name = "" if dtype == "float32" else dtype
    return " ".join(filter(None, [f"{name}[{','.join(map(_size, shape))}]", *notes]))


def _values(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    kind = np.dtype(dtype).kind
    if kind in "iub":
        return rng.integers(2 if kind == "b" else 100, size=shape, dtype=dtype)
    if kind == "c":
        return (_values(rng, shape, "float32") + 1j * _values(rng, shape, "float32")).astype(dtype)
    values = rng.random(shape, dtype="float64" if dtype == "float64" else "float32")
    values *= 2
    values -= 1
    return values.astype(dtype, copy=False)


def _ids(rng: np.random.Generator, shape: tuple[int, ...], bound: int, skewed: bool) -> np.ndarray:
    if not skewed:
        return rng.integers(bound, size=shape)
    # A power law: about half of the ids are below bound / 2^16.
    return (rng.random(shape) ** 16 * bound).astype(np.int64)


def dense(*shape: int, dtype: str = "float32", nonzero: float = 1) -> Recipe:
    """Uniform values, from -1 to 1 for floats; only the share `nonzero` of them is kept."""

    def make(rng):
        values = _values(rng, shape, dtype)
        if nonzero < 1:
            values *= rng.random(shape, dtype="float32") < nonzero
        return values

    return Recipe(_label(dtype, shape, f"{nonzero:.0%} set" if nonzero < 1 else ""), make)


def peaked(size: int) -> Recipe:
    """Values from -1 to 1, most of them close to 0."""
    return Recipe(
        _label("float32", (size,), "skewed"),
        lambda rng: _values(rng, (size,), "float32") * rng.random(size, dtype="float32") ** 16,
    )


def index(*shape: int, below: int, dtype: str = "int64", skewed: bool = False) -> Recipe:
    return Recipe(
        _label(dtype, shape, f"below {_size(below)}", "skewed" if skewed else ""),
        lambda rng: _ids(rng, shape, below, skewed).astype(dtype, copy=False),
    )


def rows(count: int, width: int, *, below: int, skewed: bool = False) -> Recipe:
    return Recipe(
        _label("rows", (count, width), f"below {_size(below)}", "skewed" if skewed else ""),
        lambda rng: Rows(_ids(rng, (count,), below, skewed), width),
    )


def dealt(size: int, parts: int, *, shuffled: bool = False) -> Recipe:
    """The numbers below `size`, dealt at random into equal parts that rise unless `shuffled`."""

    def make(rng):
        if shuffled:
            return np.split(rng.permutation(size).astype(np.int32), parts)
        owners = rng.permuted(np.arange(size, dtype=np.int32) % parts)
        return [np.flatnonzero(owners == part).astype(np.int32) for part in range(parts)]

    label = _label("int32", (size // parts,), "shuffled" if shuffled else "")
    return Recipe(f"{parts} of {label}", make)


def several(count: int, recipe: Recipe) -> Recipe:
    return Recipe(f"{count} of {recipe}", lambda rng: [recipe.make(rng) for _ in range(count)])


def sparse(
    layout: str,
    *shape: int,
    nnz: int,
    dtype: str = "float32",
    skewed: bool = False,
    shuffled: bool = False,
    pattern: int | None = None,
) -> Recipe:
    """Distinct coordinates; `skewed` fills the first rows, and a `pattern` fixes where they lie."""

    def make(rng):
        places = rng if pattern is None else np.random.default_rng(pattern)
        row_size = math.prod(shape[1:])
        keys = np.empty(0, np.int64)
        while len(keys) < nnz:
            count = (nnz - len(keys)) * 5 // 4 + 1000
            first = (places.random(count) ** (4 if skewed else 1) * shape[0]).astype(np.int64)
            drawn = first * row_size + places.integers(row_size, size=count)
            keys = np.sort(np.concatenate([keys, drawn]))
            keys = keys[np.diff(keys, prepend=-1) != 0]
        keys = np.delete(keys, places.choice(len(keys), len(keys) - nnz, replace=False))
        if shuffled:
            places.shuffle(keys)
        indices = np.stack(np.unravel_index(keys, shape), axis=1)
        return Sparse(shape, indices, _values(rng, (nnz,), dtype), layout, not shuffled)

    notes = [f"{nnz / 1e6:g}M", "skewed" if skewed else "", "unsorted" if shuffled else ""]
    return Recipe(f"{layout.upper()} {_label(dtype, shape, *notes)}", make)


def least_bytes(value: object) -> int:
    """The bytes that any implementation must read or write for an operand or a result."""
    match value:
        case np.ndarray():
            return value.nbytes
        case Rows():
            return value.ids.nbytes
        case Sparse():
            return value.values.nbytes + 4 * len(value.values)  # as CSR with int32 columns
        case list():
            return sum(map(least_bytes, value))
    return 0
