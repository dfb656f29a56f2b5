# Generated from proto/tensord; do not edit. To update: ./dev run python client/python/generate.py
# fmt: off
# ruff: noqa: E501

from collections.abc import Iterable, Sequence
from typing import Any, Generic, Literal, SupportsFloat, SupportsIndex, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ._resident import Resident

# An array, a list, a number, a sparse or resident tensor, or anything with DLPack or __array__.
Operand: TypeAlias = Any
# An array, a sparse tensor or a resident tensor, as the operands and options decide.
Result: TypeAlias = Any
Number: TypeAlias = complex | np.number[Any] | np.bool_
Ints: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Priority: TypeAlias = Literal["low", "normal", "high"]
# What an op with a list of results returns.
Results = TypeVar("Results")

class Ops(Generic[Results]):
    def flip(self, x: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Reverses `x` along `axes`.

        Args:
            x: The tensor to reverse.
            axes: The axes to reverse, none repeated. Default: all axes.

        `tensord.Client` describes the keyword-only options.
        """

    def histc(self, x: Operand, bins: SupportsIndex = 100, min: SupportsFloat = 0, max: SupportsFloat = 0, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Counts the values of `x` in equal-width bins, as int64. The bin of v is `floor((v - min)
        * bins / (max - min))` in float64, and the last bin includes `max`. NaN and values
        outside are skipped. If `min` equals `max` the range is that of the data, widened by 1
        each way if it is a point. A range that is not finite is an error, so NaN or infinity in
        `x` needs a given range.

        Args:
            x: The values to count; any shape.
            bins: The number of bins.
            min: The lower edge of the first bin.
            max: The upper edge of the last bin.

        `tensord.Client` describes the keyword-only options.
        """

    def bincount(self, x: Operand, weights: Operand | None = None, minlength: SupportsIndex = 0, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Counts each value of `x`, in a vector of length `max(max(x) + 1, minlength)`. The result
        is int64; with weights it is float32 for float32 weights, else float64.

        Args:
            x: Integers that are not negative; rank 1.
            weights: What each element of `x` adds to its bin; real, of the shape of `x`.
                Default: none.
            minlength: The least length of the result.

        `tensord.Client` describes the keyword-only options.
        """

    def meshgrid(self, tensors: Iterable[Operand], indexing: str = 'ij', *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Results:
        """Repeats each vector over the grid that the vectors span. Each result keeps the dtype of
        its vector. Returns a list.

        Args:
            tensors: The coordinates along each axis; each of rank 0 or 1.
            indexing: "ij", or "xy" to swap the first two axes.

        `tensord.Client` describes the keyword-only options.
        """

    def scatter(self, x: Operand, axis: SupportsIndex, index: Operand, src: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `x` with elements of `src` written at `index` along `axis`; for axis 0 of a
        matrix, `x[index[i][j]][j] = src[i][j]`. On repeats the last in row-major order wins.
        With `x` as `out`, the cost follows the size of `index`, not of `x`.

        Args:
            x: The tensor to start from.
            axis: The axis of `x` that `index` addresses.
            index: Positions along `axis`, none negative. It has the rank of `x`, and is no
                larger than `src` on any axis, nor than `x` on the other axes.
            src: The values: a tensor of the dtype and rank of `x`, or a scalar.

        `tensord.Client` describes the keyword-only options.
        """

    def scatter_add(self, x: Operand, axis: SupportsIndex, index: Operand, src: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `x` with elements of `src` added at `index` along `axis`, addressed as in
        Scatter. Repeats add up.

        Args:
            x: The tensor to start from.
            axis: The axis of `x` that `index` addresses.
            index: Positions along `axis`, none negative. It has the rank of `x`, and is no
                larger than `src` on any axis, nor than `x` on the other axes.
            src: The values: a tensor of the dtype and rank of `x`, or a scalar.

        `tensord.Client` describes the keyword-only options.
        """

    def gather(self, x: Operand, axis: SupportsIndex, index: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Reads `x` at `index` along `axis`; for axis 0 of a matrix, `result[i][j] =
        x[index[i][j]][j]`.

        Args:
            x: The tensor to read.
            axis: The axis of `x` that `index` addresses.
            index: Positions along `axis`, none negative. It has the rank of `x`, and is no
                larger than `x` on the other axes.

        `tensord.Client` describes the keyword-only options.
        """

    def broadcast_add(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `x + y`, with `y` spanning `axes` of `x`.

        Args:
            x: The operand whose shape the result has.
            y: The operand that repeats along the axes not listed: a scalar, or a tensor read in
                the first of these ways that fits. (1) Its shape is the sizes of `x` at `axes`.
                (2) It has the rank of `x`, with size 1 on the other axes. (3) One axis is
                listed, and it is [1, n] or [n, 1].
            axes: The axes of `x` that `y` spans, in the order of the axes of `y`. Default: all
                axes.

        `tensord.Client` describes the keyword-only options.
        """

    def broadcast_sub(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `x - y`, with `y` spanning `axes` of `x`.

        Args:
            x: The operand whose shape the result has.
            y: The operand that repeats along the axes not listed: a scalar, or a tensor read in
                the first of these ways that fits. (1) Its shape is the sizes of `x` at `axes`.
                (2) It has the rank of `x`, with size 1 on the other axes. (3) One axis is
                listed, and it is [1, n] or [n, 1].
            axes: The axes of `x` that `y` spans, in the order of the axes of `y`. Default: all
                axes.

        `tensord.Client` describes the keyword-only options.
        """

    def broadcast_mul(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `x * y`, with `y` spanning `axes` of `x`.

        Args:
            x: The operand whose shape the result has.
            y: The operand that repeats along the axes not listed: a scalar, or a tensor read in
                the first of these ways that fits. (1) Its shape is the sizes of `x` at `axes`.
                (2) It has the rank of `x`, with size 1 on the other axes. (3) One axis is
                listed, and it is [1, n] or [n, 1].
            axes: The axes of `x` that `y` spans, in the order of the axes of `y`. Default: all
                axes.

        `tensord.Client` describes the keyword-only options.
        """

    def broadcast_div(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `x / y`, with `y` spanning `axes` of `x`. Integers give float64.

        Args:
            x: The operand whose shape the result has.
            y: The operand that repeats along the axes not listed: a scalar, or a tensor read in
                the first of these ways that fits. (1) Its shape is the sizes of `x` at `axes`.
                (2) It has the rank of `x`, with size 1 on the other axes. (3) One axis is
                listed, and it is [1, n] or [n, 1].
            axes: The axes of `x` that `y` spans, in the order of the axes of `y`. Default: all
                axes.

        `tensord.Client` describes the keyword-only options.
        """

    def broadcast_rsub(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `y - x`, with `y` spanning `axes` of `x`.

        Args:
            x: The operand whose shape the result has.
            y: The operand that repeats along the axes not listed: a scalar, or a tensor read in
                the first of these ways that fits. (1) Its shape is the sizes of `x` at `axes`.
                (2) It has the rank of `x`, with size 1 on the other axes. (3) One axis is
                listed, and it is [1, n] or [n, 1].
            axes: The axes of `x` that `y` spans, in the order of the axes of `y`. Default: all
                axes.

        `tensord.Client` describes the keyword-only options.
        """

    def broadcast_rdiv(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `y / x`, with `y` spanning `axes` of `x`. Integers give float64.

        Args:
            x: The operand whose shape the result has.
            y: The operand that repeats along the axes not listed: a scalar, or a tensor read in
                the first of these ways that fits. (1) Its shape is the sizes of `x` at `axes`.
                (2) It has the rank of `x`, with size 1 on the other axes. (3) One axis is
                listed, and it is [1, n] or [n, 1].
            axes: The axes of `x` that `y` spans, in the order of the axes of `y`. Default: all
                axes.

        `tensord.Client` describes the keyword-only options.
        """

    def broadcast_copy(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `y` repeated to the shape of `x`, in the dtype that the two promote to.

        Args:
            x: The operand whose shape the result has.
            y: The operand that repeats along the axes not listed: a scalar, or a tensor read in
                the first of these ways that fits. (1) Its shape is the sizes of `x` at `axes`.
                (2) It has the rank of `x`, with size 1 on the other axes. (3) One axis is
                listed, and it is [1, n] or [n, 1].
            axes: The axes of `x` that `y` spans, in the order of the axes of `y`. Default: all
                axes.

        `tensord.Client` describes the keyword-only options.
        """

    def dynamic_partition(self, data: Operand, partitions: Operand, num_partitions: SupportsIndex, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Results:
        """Splits the slices of `data` into `num_partitions` tensors, keeping their order. An
        unused id gives 0 rows, and an id out of range is an error. Returns a list.

        Args:
            data: The tensor to split.
            partitions: The result that each slice of `data` goes to. Its shape is a prefix of
                the shape of `data`.
            num_partitions: The number of results, from 1 to 65536.

        `tensord.Client` describes the keyword-only options.
        """

    def dynamic_stitch(self, indices: Iterable[Operand], data: Iterable[Operand], *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Interleaves slices into one tensor of largest index + 1 rows: `result[indices[m][i]] =
        data[m][i]`. The last write wins, and rows that no index names are zero.

        Args:
            indices: The row of the result that each slice goes to; none negative.
            data: The slices: `data[m]` has the shape of `indices[m]` plus a tail that all
                share.

        `tensord.Client` describes the keyword-only options.
        """

    def mm(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Multiplies matrices: [m, k] by [k, n] gives [m, n].

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def mv(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Multiplies a matrix by a vector: [m, k] by [k] gives [m].

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def ger(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Takes the outer product of vectors: [m] by [n] gives [m, n].

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def bmm(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Multiplies batches of matrices: [b, m, k] by [b, k, n] gives [b, m, n].

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def addmm(self, x: Operand, a: Operand, b: Operand, beta: Number = 1, alpha: Number = 1, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `beta * x + alpha * mm(a, b)`.

        Args:
            x: The term to add; it broadcasts to the shape of the product.
            a: The first factor.
            b: The second factor.
            beta: Scales `x`. With 0, NaN in `x` does not reach the result.
            alpha: Scales the product.

        `tensord.Client` describes the keyword-only options.
        """

    def addmv(self, x: Operand, a: Operand, b: Operand, beta: Number = 1, alpha: Number = 1, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `beta * x + alpha * mv(a, b)`.

        Args:
            x: The term to add; it broadcasts to the shape of the product.
            a: The first factor.
            b: The second factor.
            beta: Scales `x`. With 0, NaN in `x` does not reach the result.
            alpha: Scales the product.

        `tensord.Client` describes the keyword-only options.
        """

    def addr(self, x: Operand, a: Operand, b: Operand, beta: Number = 1, alpha: Number = 1, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `beta * x + alpha * ger(a, b)`.

        Args:
            x: The term to add; it broadcasts to the shape of the product.
            a: The first factor.
            b: The second factor.
            beta: Scales `x`. With 0, NaN in `x` does not reach the result.
            alpha: Scales the product.

        `tensord.Client` describes the keyword-only options.
        """

    def baddbmm(self, x: Operand, a: Operand, b: Operand, beta: Number = 1, alpha: Number = 1, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `beta * x + alpha * bmm(a, b)`.

        Args:
            x: The term to add; it broadcasts to the shape of the product.
            a: The first factor.
            b: The second factor.
            beta: Scales `x`. With 0, NaN in `x` does not reach the result.
            alpha: Scales the product.

        `tensord.Client` describes the keyword-only options.
        """

    def addbmm(self, x: Operand, a: Operand, b: Operand, beta: Number = 1, alpha: Number = 1, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `beta * x + alpha * s`, where s is `bmm(a, b)` summed over the batch.

        Args:
            x: The term to add; it broadcasts to the shape of the product.
            a: The first factor.
            b: The second factor.
            beta: Scales `x`. With 0, NaN in `x` does not reach the result.
            alpha: Scales the product.

        `tensord.Client` describes the keyword-only options.
        """

    def cross(self, a: Operand, b: Operand, axis: SupportsIndex = -1, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Takes the cross products of the 3-vectors along `axis`.

        Args:
            a: The first factor.
            b: The second factor, of the same rank. The other axes of the two broadcast.
            axis: The axis of size 3 that holds the vectors.

        `tensord.Client` describes the keyword-only options.
        """

    def diag(self, x: Operand, diagonal: SupportsIndex = 0, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Puts a vector on a diagonal of a square matrix of zeros, or reads a diagonal of a
        matrix. A diagonal past the edge of the matrix gives shape [0].

        Args:
            x: A vector or a matrix.
            diagonal: Which diagonal: positive above the main one, negative below.

        `tensord.Client` describes the keyword-only options.
        """

    def matmul(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Python's `a @ b`: the product over the last two axes, with the others broadcast. A
        vector counts as a row of `a` or a column of `b`, and that axis is left out of the
        result. `a` may be a sparse matrix, if `b` has rank 1 or 2.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def nonzero(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Lists the coordinates of the nonzero elements in row-major order, as int64 [count,
        rank]. NaN is nonzero and -0.0 is not.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_minimum(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Takes the smaller element of two sparse tensors of one shape. The result stores the
        union of their coordinates, and a missing side counts as 0.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_maximum(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Takes the larger element of two sparse tensors of one shape. The result stores the union
        of their coordinates, and a missing side counts as 0.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_add(self, a: Operand, b: Operand, threshold: SupportsFloat = 0, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Adds two sparse tensors, storing the union of their coordinates. With one dense operand
        the result is dense.

        Args:
            a: The first term.
            b: The second term, of the same shape. At most one of the two is dense.
            threshold: A sparse result drops every entry of smaller magnitude; NaN stays.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_concat(self, tensors: Iterable[Operand], axis: SupportsIndex, expand_other_axes: bool = False, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Joins sparse tensors along `axis`. Coordinates shift by the sizes of the tensors before
        them.

        Args:
            tensors: Sparse tensors of one rank.
            axis: The axis to join along.
            expand_other_axes: Lets the other axes differ; each takes the largest size.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_fill_empty_rows(self, x: Operand, default_value: Number, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Results:
        """Stores `default_value` at column 0 of each row without entries. Returns the filled
        matrix and the bool vector of those rows. An empty row with no columns is an error.
        Returns a list.

        Args:
            x: A sparse matrix.
            default_value: The value to store; the dtype of `x` must hold it.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_merge(self, ids: Operand, values: Operand, vocab_size: SupportsIndex, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Moves each entry of `values` along the last axis, to the position that `ids` holds for
        it. An id repeated in a row adds its values.

        Args:
            ids: Sparse integers from 0 up to `vocab_size`, with no coordinate repeated.
            values: A sparse tensor with the shape and coordinates of `ids`.
            vocab_size: The size of the last axis of the result.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_reduce_sum(self, x: Operand, axes: Ints | None = None, keep_dims: bool = False, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Sums a sparse tensor over `axes`, into a dense tensor of the same dtype.

        Args:
            x: A sparse tensor.
            axes: The axes to sum over. Default: all axes.
            keep_dims: Keeps the summed axes, with size 1.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_reorder(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Sorts the entries into row-major order, stably. Unlike every other op, it keeps repeats
        apart.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_reset_shape(self, x: Operand, shape: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Gives a sparse tensor another shape of the same rank, with the same entries.

        Args:
            x: A sparse tensor.
            shape: The new shape, with no size smaller than before. Default: the tight bounding
                box.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_dense_matmul(self, a: Operand, b: Operand, adjoint_a: bool = False, adjoint_b: bool = False, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Multiplies a sparse matrix by a dense one, giving a dense matrix. NaN in a row of `b`
        that no entry touches does not spread.

        Args:
            a: A sparse matrix.
            b: A dense matrix.
            adjoint_a: Uses the conjugate transpose of `a`.
            adjoint_b: Uses the conjugate transpose of `b`.

        `tensord.Client` describes the keyword-only options.
        """

    def to_dense(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `x` as a dense tensor.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def to_sparse(self, x: Operand, layout: str | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `x` as a sparse tensor: the nonzero elements of a dense `x`, or the entries of a
        sparse one.

        Args:
            x: A dense or sparse tensor.
            layout: "coo", or "csr" for a matrix. Default: the layout of a sparse `x`, else COO.

        `tensord.Client` describes the keyword-only options.
        """

    def abs(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The absolute value of `x`, which for a complex number is real.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def acos(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The inverse cosine of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def acosh(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The inverse hyperbolic cosine of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def add(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a + b`; for bools, their or.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def asin(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The inverse sine of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def asinh(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The inverse hyperbolic sine of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def atan(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The inverse tangent of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def atan2(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The angle of the point with ordinate `a` and abscissa `b`, from -pi to pi.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def atanh(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The inverse hyperbolic tangent of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def bitwise_and(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a & b`.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def bitwise_invert(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`~x`; for bools, not `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def bitwise_left_shift(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a << b`. A count that is negative or past the width gives 0.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def bitwise_or(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a | b`.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def bitwise_right_shift(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a >> b`, keeping the sign. A count that is negative or past the width gives 0 or -1.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def bitwise_xor(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a ^ b`.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def cast(self, x: Operand, dtype: DTypeLike, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`x` in another dtype. Integers wrap. A float loses its fraction on the way to an
        integer, stops at the ends of its range, and gives 0 for NaN. A complex number casts
        only to complex or bool.

        Args:
            x: The operand.
            dtype: The dtype of the result.

        `tensord.Client` describes the keyword-only options.
        """

    def ceil(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The least whole number that is not below `x`, in its dtype.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def clip(self, x: Operand, min: Operand | None = None, max: Operand | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`minimum(maximum(x, min), max)`. An integer scalar that the dtype cannot hold, on the
        side where it bounds nothing, is ignored.

        Args:
            x: The operand.
            min: The lower bound. Default: none.
            max: The upper bound. Default: none.

        `tensord.Client` describes the keyword-only options.
        """

    def conj(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The complex conjugate of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def copysign(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The magnitude of `a` with the sign of `b`.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def cos(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The cosine of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def cosh(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The hyperbolic cosine of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def divide(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a / b`. Integers give float64.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def equal(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a == b`, as bool. Integers compare exactly, whatever their dtypes.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def erf(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The error function of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def exp(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """e to the power `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def expm1(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`exp(x) - 1`, accurate near 0.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def floor(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The greatest whole number that is not above `x`, in its dtype.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def floor_divide(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Python's `a // b`. An integer divided by 0 gives 0.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def gelu(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`x` times the standard normal distribution function of `x`: the exact form, not that
        with tanh.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def greater(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a > b`, as bool.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def greater_equal(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a >= b`, as bool.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def hypot(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`sqrt(a*a + b*b)`, without overflow or underflow on the way.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def imag(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The imaginary part of `x`; zeros if it is real.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def isfinite(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Whether `x` is neither infinite nor NaN.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def isinf(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Whether `x`, or either part of it, is infinite.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def isnan(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Whether `x`, or either part of it, is NaN.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def less(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a < b`, as bool.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def less_equal(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a <= b`, as bool.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def log(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The natural logarithm of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def log10(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The logarithm of `x` to base 10.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def log1p(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`log(1 + x)`, accurate near 0.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def log2(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The logarithm of `x` to base 2.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def logaddexp(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`log(exp(a) + exp(b))`, without overflow on the way.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def logical_and(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Whether `a` and `b` are both nonzero.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def logical_not(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Whether `x` is zero.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def logical_or(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Whether `a` or `b` is nonzero.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def logical_xor(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Whether exactly one of `a` and `b` is nonzero.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def maximum(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The greater of `a` and `b`.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def minimum(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The lesser of `a` and `b`.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def multiply(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a * b`; for bools, their and.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def negative(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`-x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def nextafter(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The float that follows `a` in the direction of `b`.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def not_equal(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a != b`, as bool.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def positive(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`+x`: a copy.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def pow(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a` to the power `b`. Between integers, a negative power gives 0 unless `a` is 1 or -1.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def real(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The real part of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def reciprocal(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`1 / x`, of floats or complex numbers. For integers use Divide.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def relu(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`maximum(x, 0)`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def remainder(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Python's `a % b`, which has the sign of `b`. An integer modulo 0 gives 0.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def round(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The nearest whole number to `x`, or to each of its parts. Ties go to the even one.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def rsqrt(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`1 / sqrt(x)`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sigmoid(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`1 / (1 + exp(-x))`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sign(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """-1, 0 or 1, or NaN for NaN. For a complex number other than 0, `x / abs(x)`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def signbit(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Whether `x` has its sign bit set, as -0.0 has.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def silu(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`x * sigmoid(x)`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sin(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The sine of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sinh(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The hyperbolic sine of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sqrt(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The square root of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def square(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`x * x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def subtract(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a - b`.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def tan(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The tangent of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def tanh(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """The hyperbolic tangent of `x`.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def trunc(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`x` without its fraction, in its dtype.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def where(self, condition: Operand, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """`a` where `condition` is true, and elsewhere `b`.

        Args:
            condition: Any dtype; what is not zero is true.
            a: The values where it is true.
            b: The values where it is false.

        `tensord.Client` describes the keyword-only options.
        """

    def search(self, x: Operand, queries: Operand, k: SupportsIndex = 10, metric: str = 'dot', mask: Operand | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, merge: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Results:
        """Finds the `k` best rows of `x` for each query, exactly, without storing all the scores.
        The results are their scores (float32) and their indices (int64), best first: [k] for
        one query, and [q, k] for many. Scores are computed in float32; "l2" gives the squared
        distance, and the cosine with a vector of zeros is 0. The lower index wins a tie, and
        NaN comes last. If fewer than `k` rows count, the rest have index -1 and an infinite
        score. Returns a list.

        Args:
            x: The rows to search, [n, d]: float32, float16, bfloat16 or int8.
            queries: One query [d], or many [q, d], of any real dtype.
            k: How many rows to return for each query.
            metric: "dot" or "cosine", where the greatest score is best, or "l2", where the
                least squared distance is.
            mask: [n], of any dtype. Only the rows where it is not zero count. Default: all
                rows.

        `tensord.Client` describes the keyword-only options.
        """
