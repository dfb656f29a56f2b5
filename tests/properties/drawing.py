"""Seeded random operands."""

import math

import ml_dtypes
import numpy as np

from tensord import Sparse


def _dtypes(*names):
    return [np.dtype(name) for name in names]


BOOL, FLOAT16, BFLOAT16 = _dtypes(bool, np.float16, ml_dtypes.bfloat16)
INTEGERS = _dtypes(*(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)))
FLOATS = [FLOAT16, BFLOAT16, *_dtypes("float32", "float64")]
COMPLEXES = _dtypes("complex64", "complex128")
REALS = INTEGERS + FLOATS
NUMBERS = REALS + COMPLEXES
ALL_DTYPES = [BOOL, *NUMBERS]

_EDGE_SIZES = [7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 65, 130]


class Draw:
    """Draws the operands of one case.

    `size` is about the number of elements, or 0 for tiny shapes with empty axes among them.
    `flavour` is "exact" for floats whose sums are the same in any order, "special" for those with
    NaN, infinities and -0.0 mixed in, and "rough" for floats that use every bit.
    """

    def __init__(self, seed, dtype, size=0, flavour="exact", other_dtype=None):
        self.rng = np.random.default_rng(seed)
        self.dtype = dtype
        self.other_dtype = dtype if other_dtype is None else other_dtype
        self.size = size
        self.flavour = flavour

    def int(self, low, high):
        """Both ends are included."""
        return int(self.rng.integers(low, high, endpoint=True))

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def pick(self, options):
        return options[self.int(0, len(options) - 1)]

    def rank(self, lowest=0, highest=4):
        return self.int(max(lowest, 1) if self.size else lowest, highest)

    def shape(self, rank, size=None):
        size = self.size if size is None else size
        if size == 0:
            shape = [0 if self.chance(0.07) else self.int(1, 5) for _ in range(rank)]
            if rank and self.chance(0.3):
                shape[self.int(0, rank - 1)] = self.pick(_EDGE_SIZES)
            return tuple(shape)
        # Shares far from equal give thin shapes.
        shares = self.rng.dirichlet([0.8] * rank)
        shape = [max(1, int(size**share)) for share in shares]
        longest = int(np.argmax(shape))
        shape[longest] = size * shape[longest] // math.prod(shape) + self.int(1, 3)
        return tuple(shape)

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def axes(self, rank):
        """Distinct axes in any order, some counted from the end; None stands for all."""
        if self.chance(0.15):
            return None
        chosen = self.rng.permutation(rank)[: self.int(0, rank)]
        return [int(axis) - rank * self.chance(0.4) for axis in chosen]

    def dense(self, shape, other=False, summed=True):
        """Elements that are never `summed` may be any value of their dtype."""
        dtype = self.other_dtype if other else self.dtype
        if dtype == BOOL:
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype in INTEGERS:
            info = np.iinfo(dtype)
            # A sum of large integers is exact only while it stays an integer.
            if summed and (self.dtype != self.other_dtype or self.chance(0.3)):
                return self.rng.integers(max(info.min, -4), 4, shape, dtype, endpoint=True)
            values = self.rng.integers(info.min, info.max, shape, dtype, endpoint=True)
            return self.sprinkle(values, [info.min, info.max, 0, 1])
        values = self._reals(shape, summed)
        if dtype in COMPLEXES:
            values = values + 1j * self._reals(shape, summed)
        values = np.asarray(values).astype(dtype)
        # Libraries differ on complex arithmetic with infinities.
        complex_sum = summed and (self.dtype in COMPLEXES or self.other_dtype in COMPLEXES)
        if self.flavour == "special" and not complex_sum:
            info = ml_dtypes.finfo(dtype)
            extremes = [] if summed else [info.max, info.min, info.smallest_subnormal]
            self.sprinkle(values, [np.nan, np.inf, -np.inf, -0.0, *extremes])
        return values

    def _reals(self, shape, summed):
        if self.flavour == "rough" or not summed:
            return self.rng.standard_normal(shape) * 3
        return self.rng.integers(-4, 4, shape, endpoint=True).astype(np.float64)

    def sprinkle(self, array, values):
        """Overwrites a few elements."""
        for _ in range(min(self.int(0, 6), array.size)):
            array.flat[self.int(0, array.size - 1)] = self.pick(values)
        return array

    def scalar(self, dtype):
        """A Python number that `dtype` holds exactly."""
        if dtype == BOOL:
            return self.chance(0.5)
        if dtype in INTEGERS:
            return self.int(0 if dtype.kind == "u" else -3, 3)
        return self.pick([0, 1, -2, 0.5, 1.5] + [1 - 2j] * (dtype in COMPLEXES))

    def positions(self, shape, limit):
        """int64 in [0, limit): even, skewed, constant, sorted, or alike along the last axis."""
        if math.prod(shape) == 0:
            return np.zeros(shape, np.int64)
        style = self.pick(["even", "even", "skewed", "constant", "sorted", "rows", "almost rows"])
        values = self.rng.integers(0, limit, shape)
        if style == "skewed":
            values = np.asarray((self.rng.zipf(1.3, shape) + self.int(0, limit)) % limit)
        elif style == "constant":
            values[...] = self.int(0, limit - 1)
        elif style == "sorted":
            values = np.sort(values, axis=None).reshape(shape)
        elif style.endswith("rows") and shape:
            values[...] = values[..., :1].copy()
        return values if style == "rows" else self.sprinkle(values, [0, limit - 1])

    def narrow(self, indices):
        """The same numbers in any integer dtype that holds them."""
        largest = int(indices.max(initial=0))
        fitting = [dtype for dtype in INTEGERS if np.iinfo(dtype).max >= largest]
        return indices.astype(self.pick([*fitting, np.int64, np.int64]))

    def index(self, shape, limit):
        return self.narrow(self.positions(shape, limit))

    def sparse_shape(self, rank, huge=False):
        """With `huge`, it is at times one whose dense size no machine could hold."""
        if huge and self.chance(0.25):
            return tuple(self.pick([3, 2**31 + 5, 2**40, 2**60]) for _ in range(rank))
        return self.shape(rank, self.size * self.pick([1, 5]))

    def coordinates(self, shape):
        """Unsorted, with repeats, and at times crowded into a few rows."""
        room = math.prod(shape)
        count = 0 if room == 0 else min(self.size or self.int(0, 24), 3 * room)
        columns = [self.rng.integers(0, max(size, 1), count) for size in shape]
        if len(shape) > 1 and count and room // shape[0] >= count / 8:
            columns[0] = self.positions((count,), shape[0])
        indices = np.stack(columns, axis=1) if shape else np.zeros((count, 0), np.int64)
        if count > 1 and self.chance(0.7):
            copies = self.rng.integers(0, count, (2, count // 4 + 1))
            indices[copies[0]] = indices[copies[1]]
        if shape and self.chance(0.4):
            indices = indices[np.lexsort(indices.T[::-1])]
            if count and self.chance(0.7):
                indices = indices[np.r_[True, (indices[1:] != indices[:-1]).any(axis=1)]]
        return indices

    def sparse(self, shape, other=False):
        indices = self.coordinates(shape)
        return self.store(indices, self.dense((len(indices),), other), shape)

    def store(self, indices, values, shape):
        """The entries as COO or, for some matrices, as CSR with each row's order kept."""
        if len(shape) != 2 or shape[0] > 2**22 or self.chance(0.4):
            return Sparse(self.narrow(indices), values, shape)
        order = np.argsort(indices[:, 0], kind="stable")
        offsets = np.searchsorted(indices[order, 0], np.arange(shape[0] + 1))
        columns = self.narrow(indices[order, 1])
        return Sparse.csr(self.narrow(offsets), columns, values[order], shape)
