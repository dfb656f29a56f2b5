// Each entry of `a` times a row of `b` is a term, and the terms of a row of the result are a run.
// For the transpose, the entries are first sorted by column.

#include "kernels/cuda/moves.h"
#include "kernels/cuda/run_sums.h"
#include "kernels/cuda/sort_rows.h"
#include "kernels/cuda/steps.h"

namespace tensord::cuda {
namespace {

// The entries in the order of the result's rows.
struct OrderedEntries {
  RunKeys out_rows;
  const int64_t* b_rows;
  // Where each value is. Left out, they are in order.
  Numbers order;
};

template <typename T>
TENSORD_DEVICE T Times(T a, T b) {
  return formulas::Multiply()(a, b);
}
TENSORD_DEVICE Quad Times(float a, Quad b) { return {a * b.x, a * b.y, a * b.z, a * b.w}; }

// Integers of every size go as uint64.
template <typename Value, typename T = Value>
struct ProductProblem {
  using Sum = T;

  template <int kItems>
  TENSORD_DEVICE void Load(const int64_t (&positions)[kItems], int64_t column,
                           T (&terms)[kItems]) const {
    int64_t value_offsets[kItems];
    int64_t b_offsets[kItems];
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      value_offsets[i] = order ? order[positions[i]] : positions[i];
      b_offsets[i] = b_rows[positions[i]] * width + column;
    }
    Value factors[kItems];
    Read(values, value_offsets, factors);
    Read(b, b_offsets, terms);
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) terms[i] = Times(factors[i], terms[i]);
  }

  template <typename U, int kItems>
  TENSORD_DEVICE void Read(const void* data, const int64_t (&offsets)[kItems],
                           U (&read)[kItems]) const {
    if constexpr (formulas::Integral<U>) {
      LoadBatch(dtype, data, offsets, read);
    } else {
      TENSORD_UNROLL
      for (int i = 0; i < kItems; ++i) read[i] = static_cast<const U*>(data)[offsets[i]];
    }
  }

  TENSORD_DEVICE void Store(int64_t row, int64_t column, T sum) const {
    if constexpr (formulas::Integral<T>) {
      StoreFrom(sum, dtype, out, row * width + column);
    } else {
      // A product's sum starts from 0.0, so it is never -0.0.
      static_cast<T*>(out)[row * width + column] = Plus(T{}, sum);
    }
  }

  const int64_t* b_rows;
  Numbers order;
  const void* values;
  const void* b;
  void* out;
  // In units of T.
  int64_t width;
  DType dtype;
};

template <typename Value, typename T = Value>
absl::Status MultiplyAs(const Context& context, const primitive::SparseMatmul& p,
                        const OrderedEntries& entries) {
  const int64_t width = p.out.dim(1) / (formulas::kSame<T, Quad> ? 4 : 1);
  return SumRuns(context, entries.out_rows, p.out.dim(0), p.a.values.size(), width,
                 ProductProblem<Value, T>{entries.b_rows, entries.order, p.a.values.bytes(),
                                          p.b.bytes(), p.out.bytes(), width, p.out.dtype()});
}

absl::Status MultiplyEntries(const Context& context, const primitive::SparseMatmul& p,
                             const OrderedEntries& entries) {
  const uint64_t bits =
      AddressBits(p.b.bytes()) | AddressBits(p.out.bytes()) | p.out.dim(1) * sizeof(float);
  switch (p.out.dtype()) {
    case DType::kFloat32:
      return WidestWord(bits) == sizeof(Quad) ? MultiplyAs<float, Quad>(context, p, entries)
                                              : MultiplyAs<float>(context, p, entries);
    case DType::kFloat64:
      return MultiplyAs<double>(context, p, entries);
    case DType::kComplex64:
      return MultiplyAs<Complex<float>>(context, p, entries);
    case DType::kComplex128:
      return MultiplyAs<Complex<double>>(context, p, entries);
    default:
      return MultiplyAs<uint64_t>(context, p, entries);
  }
}

struct FindRowsOfEntries {
  TENSORD_DEVICE void operator()(int64_t i) const { out[i] = rows.Holding(order[i]); }

  Segments rows;
  Numbers order;
  int64_t* out;
};

absl::StatusOr<OrderedEntries> OrderByColumn(const Context& context, Scratch& scratch,
                                             const primitive::SparseMatmul& p,
                                             const Segments& rows) {
  const int64_t count = p.a.values.size();
  ABSL_ASSIGN_OR_RETURN(const Pairs sorted,
                        SortPositions(context, scratch, p.a.keys, BitsBelow(p.out.dim(0))));
  ABSL_ASSIGN_OR_RETURN(int64_t* b_rows, scratch.New<int64_t>(count));
  ABSL_RETURN_IF_ERROR(ForEach(context, count, FindRowsOfEntries{rows, sorted.values, b_rows}));
  return OrderedEntries{{.listed = sorted.keys}, b_rows, sorted.values};
}

}  // namespace

int64_t ScratchBytes(const primitive::SparseMatmul& p) {
  const int64_t count = p.a.values.size();
  const int64_t ordering =
      PairSorter::ScratchBytes(count, BitsBelow(p.out.dim(0))) + Scratch::Bytes<int64_t>(count);
  return Segments::ScratchBytes(count) + RunSumScratchBytes(count, p.out.dim(1)) +
         (p.transpose ? ordering : 0);
}

absl::Status Run(const Context& context, const primitive::SparseMatmul& p) {
  // For the rows without entries.
  ABSL_RETURN_IF_ERROR(Zero(context, p.out.bytes(), p.out.size_bytes()));
  const int64_t count = p.a.values.size();
  if (count == 0 || p.out.size() == 0) return absl::OkStatus();
  Scratch scratch(context);
  ABSL_ASSIGN_OR_RETURN(const Segments rows,
                        Segments::Make(context, scratch, p.a.row_offsets, count));
  OrderedEntries entries = {{.segments = rows}, p.a.keys.data<int64_t>()};
  if (p.transpose) {
    ABSL_ASSIGN_OR_RETURN(entries, OrderByColumn(context, scratch, p, rows));
  }
  return MultiplyEntries(context, p, entries);
}

}  // namespace tensord::cuda
