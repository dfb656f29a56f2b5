#ifndef TENSORD_KERNELS_CORE_PRIMITIVES_H_
#define TENSORD_KERNELS_CORE_PRIMITIVES_H_

// What a back end implements. Every op lowers to these.
//
// Operands are already checked and outputs allocated, with dirty memory that must be written whole.
// Any tensor may be empty. Tensors are contiguous unless marked strided. The same primitive on the
// same values must give the same bits, whatever the thread count.
//
// A `range` output is int64 [2]: the least and the greatest index, or {max, min} of int64 when
// there is none. uint64 indices count as their int64 bits. The plan checks it afterwards, so a
// primitive need only stay inside its buffers when an index is bad. Gather and Scatter have no
// `range` when their indices are known to be good.

#include <array>
#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

#include "kernels/core/dense.h"
#include "kernels/core/formulas/list.h"
#include "kernels/core/scalar.h"

namespace tensord {

// The bytes of one element of any dtype.
struct alignas(16) ElementBits : std::array<std::byte, 16> {};

namespace primitive {

// A fused elementwise program. Inputs and outputs are strided and all have `shape`. An output may
// be the very same view as an input.
struct Map {
  enum class Code : uint8_t {
    kLoad,      // inputs[a]
    kConstant,  // `constant`
    kPosition,  // The element's row-major position, as int64.
    kCast,      // Instruction a, converted.
    kApply,     // `formula` of instructions a and b.
  };
  struct Instruction {
    Code code;
    DType dtype;
    Formula formula = Formula::kAdd;
    int a = -1;
    int b = -1;
    ElementBits constant = {};
  };
  struct Output {
    Dense tensor;
    int instruction;
  };

  Shape shape;
  std::vector<Dense> inputs;
  std::vector<Instruction> instructions;
  std::vector<Output> outputs;
};

// Between strided views of one shape and dtype that do not overlap.
struct Copy {
  Dense from;
  Dense to;
};

// The least and greatest element of strided `x`, converted to the dtype of `range`: int64 as above,
// or float64, which is {inf, -inf} when `x` is empty and NaN if `x` holds one.
struct Range {
  Dense x;
  Dense range;
};

// Counts strided `x` in the equal-width bins of `counts` (int64), from `low` up to and including
// `high`, skipping other values.
struct Histogram {
  Dense x;
  double low;
  double high;
  Dense counts;
};

// counts[i] is the number of elements of strided integer `x` that equal i. The counts may be
// anything if an element is out of their range.
struct CountValues {
  Dense x;
  Dense counts;
  Dense range;
};

// out[p] = x[p with p[axis] replaced by index[p]]. `x` and `index` are strided; `index` has the
// shape of `out`, and so has `x` except on `axis`.
struct Gather {
  Dense x;
  int axis;
  Dense index;
  Dense out;
  Dense range;
};

// The inverse of Gather, updating `out` in place: the last write in row-major order wins, or with
// `add` repeats add up (16-bit floats in float32). All three are strided. `src` is converted to the
// dtype of `out`. Nothing can fail after the first write.
struct Scatter {
  Dense src;
  int axis;
  Dense index;
  bool add;
  Dense out;
  Dense range;
};

// Zeros in `out` [n, width], then out[index[i]] = rows[i] for each part in turn, converted. The
// indices are in range, and may be strided. One pass over `out` serves all parts.
struct Stitch {
  struct Part {
    Dense index;
    Dense rows;
  };

  std::vector<Part> parts;
  Dense out;
};

inline constexpr int64_t kNonzeroBlock = 16384;

// starts[i] is the number of nonzero elements of strided `x` before its i-th block of kNonzeroBlock
// elements; one more at the end holds the total.
struct CountNonzero {
  Dense x;
  Dense starts;
};

// The coordinates of those elements in row-major order: `out` is int64 [total, rank].
struct Nonzero {
  Dense x;
  Dense starts;
  Dense out;
};

// before[i][k] is the number of integer `keys` [n] that equal k and come before the i-th block of
// `block_size` keys; one more row at the end holds the totals.
struct CountKeys {
  Dense keys;
  int64_t block_size;
  Dense before;
  Dense range;
};

// Then, with those keys in range, moves each row of `data` [n, width] to outs[key], stably.
struct Partition {
  Dense data;
  CountKeys counted;
  std::vector<Dense> outs;
};

// Sorts the rows of int64 `keys` [n, width] lexicographically and stably: sorted[i] is
// keys[order[i]]. Column c holds values from 0 up to limits[c].
struct SortRows {
  Dense keys;
  Shape limits;
  Dense sorted;
  Dense order;
};

// out[i] is the number of elements of `sorted` (rank 1, strided) that are less than queries[i].
// Queries are ascending; left out, they are 0, 1, 2 and so on. All are int64.
struct Search {
  Dense sorted;
  Dense queries;
  Dense out;
};

// out[j] = i for offsets[i] <= j < offsets[i + 1]. Both are int64, and `out` is strided.
struct SegmentIds {
  Dense offsets;
  Dense out;
};

// out[i] is the sum of values[offsets[i]] up to values[offsets[i + 1]]. Floats add up in float64,
// and `out` may have any dtype of the same kind.
struct SegmentSum {
  Dense values;
  Dense offsets;
  Dense out;
};

// The parts of a sparse tensor; see Sparse.
struct Entries {
  Dense row_offsets;
  Dense keys;
  Dense values;
};

// Merges canonical tensors of one layout and dtype, combining values with `formula`: kAdd,
// kMinimum, kMaximum or kBitwiseOr. A missing side has all bits 0. `out` has room for the entries
// of both, and `count` (int64 [1]) says how many of them were written.
struct Union {
  Entries a;
  Entries b;
  Formula formula;
  Entries out;
  Dense count;
};

// out = alpha * a * b, or with `accumulate` out += that. `a` [batch, m, k], `b` [batch, k, n] and
// `alpha` convert to the dtype of `out`, never bool. It is [batch, m, n], or [m, n] for their sum.
// A 16-bit float `out` is a batch of plain a * b in its own dtype, each summed in float32.
struct Gemm {
  Dense a;
  Dense b;
  Scalar alpha;
  bool accumulate;
  Dense out;
};

// out = a * b, or with `transpose` the transpose of a times b. `a` is canonical CSR and `b` a
// matrix. All have one dtype, never bool or a 16-bit float.
struct SparseMatmul {
  Entries a;
  bool transpose;
  Dense b;
  Dense out;
};

// For each of the float32 `queries` [q, d], the k best of `rows` [n, d], best first: float32
// `scores` and int64 `indices`, both [q, k]. `rows` is float32, a 16-bit float or int8, and n is
// below 2^31. Rows whose bool `mask` [n] is false do not count, if there is one. NaN is the worst
// score, the lower index wins a tie, and places left over get index -1 and an infinite score.
struct Nearest {
  enum class Metric : uint8_t { kDot, kCosine, kSquaredDistance };

  Dense rows;
  Dense queries;
  Metric metric;
  Dense mask;
  Dense scores;
  Dense indices;
};

}  // namespace primitive

using Primitive =
    std::variant<primitive::Map, primitive::Copy, primitive::Range, primitive::Histogram,
                 primitive::CountValues, primitive::Gather, primitive::Scatter, primitive::Stitch,
                 primitive::CountNonzero, primitive::Nonzero, primitive::CountKeys,
                 primitive::Partition, primitive::SortRows, primitive::Search,
                 primitive::SegmentIds, primitive::SegmentSum, primitive::Union, primitive::Gemm,
                 primitive::SparseMatmul, primitive::Nearest>;

// A rough time on one CPU core, in nanoseconds: enough to tell short work from long.
int64_t EstimateCost(const Primitive& step);

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_PRIMITIVES_H_
