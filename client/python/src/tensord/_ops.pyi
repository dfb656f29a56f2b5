# Generated from proto/tensord; do not edit. To update: ./dev run python client/python/generate.py
# fmt: off
# ruff: noqa: E501

from collections.abc import Iterable, Sequence
from typing import Any, Literal, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np

from ._resident import Resident

# An array, a list, a number, a sparse or resident tensor, or anything with DLPack or __array__.
Operand: TypeAlias = Any
# An array, a sparse tensor or a resident tensor, as the operands and options decide.
Result: TypeAlias = Any
Number: TypeAlias = complex | np.number[Any] | np.bool_
Ints: TypeAlias = SupportsIndex | Iterable[SupportsIndex]
Priority: TypeAlias = Literal["low", "normal", "high"]

class Ops:
    def flip(self, x: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Reverses `x` along `axes`.

        Args:
            x: The tensor to reverse.
            axes: The axes to reverse, none repeated. Default: all axes.

        `tensord.Client` describes the keyword-only options.
        """

    def histc(self, x: Operand, bins: SupportsIndex = 100, min: SupportsFloat = 0, max: SupportsFloat = 0, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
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

    def bincount(self, x: Operand, weights: Operand | None = None, minlength: SupportsIndex = 0, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Counts each value of `x`, in a vector of length `max(max(x) + 1, minlength)`. The result
        is int64; with weights it is float32 for float32 weights, else float64.

        Args:
            x: Integers that are not negative; rank 1.
            weights: What each element of `x` adds to its bin; real, of the shape of `x`.
                Default: none.
            minlength: The least length of the result.

        `tensord.Client` describes the keyword-only options.
        """

    def meshgrid(self, tensors: Iterable[Operand], indexing: str = 'ij', *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> list[Result]:
        """Repeats each vector over the grid that the vectors span. Each result keeps the dtype of
        its vector. Returns a list.

        Args:
            tensors: The coordinates along each axis; each of rank 0 or 1.
            indexing: "ij", or "xy" to swap the first two axes.

        `tensord.Client` describes the keyword-only options.
        """

    def scatter(self, x: Operand, axis: SupportsIndex, index: Operand, src: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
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

    def scatter_add(self, x: Operand, axis: SupportsIndex, index: Operand, src: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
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

    def gather(self, x: Operand, axis: SupportsIndex, index: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Reads `x` at `index` along `axis`; for axis 0 of a matrix, `result[i][j] =
        x[index[i][j]][j]`.

        Args:
            x: The tensor to read.
            axis: The axis of `x` that `index` addresses.
            index: Positions along `axis`, none negative. It has the rank of `x`, and is no
                larger than `x` on the other axes.

        `tensord.Client` describes the keyword-only options.
        """

    def broadcast_add(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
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

    def broadcast_sub(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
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

    def broadcast_mul(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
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

    def broadcast_div(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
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

    def broadcast_rsub(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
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

    def broadcast_rdiv(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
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

    def broadcast_copy(self, x: Operand, y: Operand, axes: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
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

    def dynamic_partition(self, data: Operand, partitions: Operand, num_partitions: SupportsIndex, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> list[Result]:
        """Splits the slices of `data` into `num_partitions` tensors, keeping their order. An
        unused id gives 0 rows, and an id out of range is an error. Returns a list.

        Args:
            data: The tensor to split.
            partitions: The result that each slice of `data` goes to. Its shape is a prefix of
                the shape of `data`.
            num_partitions: The number of results, from 1 to 65536.

        `tensord.Client` describes the keyword-only options.
        """

    def dynamic_stitch(self, indices: Iterable[Operand], data: Iterable[Operand], *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Interleaves slices into one tensor of largest index + 1 rows: `result[indices[m][i]] =
        data[m][i]`. The last write wins, and rows that no index names are zero.

        Args:
            indices: The row of the result that each slice goes to; none negative.
            data: The slices: `data[m]` has the shape of `indices[m]` plus a tail that all
                share.

        `tensord.Client` describes the keyword-only options.
        """

    def mm(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Multiplies matrices: [m, k] by [k, n] gives [m, n].

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def mv(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Multiplies a matrix by a vector: [m, k] by [k] gives [m].

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def ger(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Takes the outer product of vectors: [m] by [n] gives [m, n].

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def bmm(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Multiplies batches of matrices: [b, m, k] by [b, k, n] gives [b, m, n].

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def addmm(self, x: Operand, a: Operand, b: Operand, beta: Number = 1, alpha: Number = 1, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `beta * x + alpha * mm(a, b)`.

        Args:
            x: The term to add; it broadcasts to the shape of the product.
            a: The first factor.
            b: The second factor.
            beta: Scales `x`. With 0, NaN in `x` does not reach the result.
            alpha: Scales the product.

        `tensord.Client` describes the keyword-only options.
        """

    def addmv(self, x: Operand, a: Operand, b: Operand, beta: Number = 1, alpha: Number = 1, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `beta * x + alpha * mv(a, b)`.

        Args:
            x: The term to add; it broadcasts to the shape of the product.
            a: The first factor.
            b: The second factor.
            beta: Scales `x`. With 0, NaN in `x` does not reach the result.
            alpha: Scales the product.

        `tensord.Client` describes the keyword-only options.
        """

    def addr(self, x: Operand, a: Operand, b: Operand, beta: Number = 1, alpha: Number = 1, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `beta * x + alpha * ger(a, b)`.

        Args:
            x: The term to add; it broadcasts to the shape of the product.
            a: The first factor.
            b: The second factor.
            beta: Scales `x`. With 0, NaN in `x` does not reach the result.
            alpha: Scales the product.

        `tensord.Client` describes the keyword-only options.
        """

    def baddbmm(self, x: Operand, a: Operand, b: Operand, beta: Number = 1, alpha: Number = 1, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `beta * x + alpha * bmm(a, b)`.

        Args:
            x: The term to add; it broadcasts to the shape of the product.
            a: The first factor.
            b: The second factor.
            beta: Scales `x`. With 0, NaN in `x` does not reach the result.
            alpha: Scales the product.

        `tensord.Client` describes the keyword-only options.
        """

    def addbmm(self, x: Operand, a: Operand, b: Operand, beta: Number = 1, alpha: Number = 1, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `beta * x + alpha * s`, where s is `bmm(a, b)` summed over the batch.

        Args:
            x: The term to add; it broadcasts to the shape of the product.
            a: The first factor.
            b: The second factor.
            beta: Scales `x`. With 0, NaN in `x` does not reach the result.
            alpha: Scales the product.

        `tensord.Client` describes the keyword-only options.
        """

    def cross(self, a: Operand, b: Operand, axis: SupportsIndex = -1, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Takes the cross products of the 3-vectors along `axis`.

        Args:
            a: The first factor.
            b: The second factor, of the same rank. The other axes of the two broadcast.
            axis: The axis of size 3 that holds the vectors.

        `tensord.Client` describes the keyword-only options.
        """

    def diag(self, x: Operand, diagonal: SupportsIndex = 0, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Puts a vector on a diagonal of a square matrix of zeros, or reads a diagonal of a
        matrix. A diagonal past the edge of the matrix gives shape [0].

        Args:
            x: A vector or a matrix.
            diagonal: Which diagonal: positive above the main one, negative below.

        `tensord.Client` describes the keyword-only options.
        """

    def nonzero(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Lists the coordinates of the nonzero elements in row-major order, as int64 [count,
        rank]. NaN is nonzero and -0.0 is not.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_minimum(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Takes the smaller element of two sparse tensors of one shape. The result stores the
        union of their coordinates, and a missing side counts as 0.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_maximum(self, a: Operand, b: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Takes the larger element of two sparse tensors of one shape. The result stores the union
        of their coordinates, and a missing side counts as 0.

        Args:
            a: The first operand.
            b: The second operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_add(self, a: Operand, b: Operand, threshold: SupportsFloat = 0, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Adds two sparse tensors, storing the union of their coordinates. With one dense operand
        the result is dense.

        Args:
            a: The first term.
            b: The second term, of the same shape. At most one of the two is dense.
            threshold: A sparse result drops every entry of smaller magnitude; NaN stays.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_concat(self, tensors: Iterable[Operand], axis: SupportsIndex, expand_other_axes: bool = False, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Joins sparse tensors along `axis`. Coordinates shift by the sizes of the tensors before
        them.

        Args:
            tensors: Sparse tensors of one rank.
            axis: The axis to join along.
            expand_other_axes: Lets the other axes differ; each takes the largest size.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_fill_empty_rows(self, x: Operand, default_value: Number, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> list[Result]:
        """Stores `default_value` at column 0 of each row without entries. Returns the filled
        matrix and the bool vector of those rows. An empty row with no columns is an error.
        Returns a list.

        Args:
            x: A sparse matrix.
            default_value: The value to store; the dtype of `x` must hold it.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_merge(self, ids: Operand, values: Operand, vocab_size: SupportsIndex, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Moves each entry of `values` along the last axis, to the position that `ids` holds for
        it. An id repeated in a row adds its values.

        Args:
            ids: Sparse integers from 0 up to `vocab_size`, with no coordinate repeated.
            values: A sparse tensor with the shape and coordinates of `ids`.
            vocab_size: The size of the last axis of the result.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_reduce_sum(self, x: Operand, axes: Ints | None = None, keep_dims: bool = False, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Sums a sparse tensor over `axes`, into a dense tensor of the same dtype.

        Args:
            x: A sparse tensor.
            axes: The axes to sum over. Default: all axes.
            keep_dims: Keeps the summed axes, with size 1.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_reorder(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Sorts the entries into row-major order, stably. Unlike every other op, it keeps repeats
        apart.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_reset_shape(self, x: Operand, shape: Ints | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Gives a sparse tensor another shape of the same rank, with the same entries.

        Args:
            x: A sparse tensor.
            shape: The new shape, with no size smaller than before. Default: the tight bounding
                box.

        `tensord.Client` describes the keyword-only options.
        """

    def sparse_dense_matmul(self, a: Operand, b: Operand, adjoint_a: bool = False, adjoint_b: bool = False, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Multiplies a sparse matrix by a dense one, giving a dense matrix. NaN in a row of `b`
        that no entry touches does not spread.

        Args:
            a: A sparse matrix.
            b: A dense matrix.
            adjoint_a: Uses the conjugate transpose of `a`.
            adjoint_b: Uses the conjugate transpose of `b`.

        `tensord.Client` describes the keyword-only options.
        """

    def to_dense(self, x: Operand, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `x` as a dense tensor.

        Args:
            x: The operand.

        `tensord.Client` describes the keyword-only options.
        """

    def to_sparse(self, x: Operand, layout: str | None = None, *, device: str | None = None, keep: bool | None = None, out: Resident | Sequence[Resident] | None = None, if_version: int | Sequence[int] | None = None, priority: Priority | None = None, allow_tf32: bool | None = None, lease: float | None = None, timeout: float | None = None) -> Result:
        """Returns `x` as a sparse tensor: the nonzero elements of a dense `x`, or the entries of a
        sparse one.

        Args:
            x: A dense or sparse tensor.
            layout: "coo", or "csr" for a matrix. Default: the layout of a sparse `x`, else COO.

        `tensord.Client` describes the keyword-only options.
        """
