#include "kernels/cuda/row_sums.h"

#include "kernels/cuda/moves.h"

namespace tensord::cuda {
namespace {

template <typename T>
struct RowProblem {
  using Sum = T;
  static constexpr bool kQuads = formulas::kSame<T, Quad>;
  static constexpr int kColumns = kQuads ? 4 : 1;

  template <int kItems>
  TENSORD_DEVICE void Load(const int64_t (&positions)[kItems], int64_t column,
                           T (&values)[kItems]) const {
    int64_t rows[kItems];
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) rows[i] = order ? order[positions[i]] : positions[i];
    int64_t offsets[1][kItems];
    terms.rows.Find(rows, offsets);
    const std::byte* first = terms.data + column * kColumns * terms.step * terms.element_size;
    if constexpr (kQuads) {
      TENSORD_UNROLL
      for (int i = 0; i < kItems; ++i) {
        values[i] = *reinterpret_cast<const Quad*>(first + offsets[0][i] * terms.element_size);
      }
    } else {
      LoadBatch(terms.dtype, first, offsets[0], values);
    }
  }

  TENSORD_DEVICE void Store(int64_t row, int64_t column, T sum) const {
    std::byte* to = out.Address(row, column * kColumns);
    if constexpr (kQuads) {
      auto* quad = reinterpret_cast<Quad*>(to);
      *quad = accumulate ? Plus(*quad, sum) : sum;
    } else {
      StoreFrom(accumulate ? Plus(LoadAs<T>(out.dtype, to), sum) : sum, out.dtype, to);
    }
  }

  Numbers order;
  RowView terms;
  RowView out;
  bool accumulate;
};

bool HasRowsOfQuads(const Dense& x) {
  if (x.dtype() != DType::kFloat32 || x.strides().back() != 1) return false;
  uint64_t bits = x.shape().back();
  for (int axis = 0; axis + 1 < x.rank(); ++axis) bits |= x.stride(axis);
  return WidestWord(bits * sizeof(float) | AddressBits(x.bytes())) == sizeof(Quad);
}

template <typename T>
absl::Status SumRowsAs(const Context& context, const RowSums& s) {
  const int64_t width = s.terms.shape().back();
  return SumRuns(context, s.keys, s.out.size() / width, s.terms.size() / width,
                 width / RowProblem<T>::kColumns,
                 RowProblem<T>{s.order, RowView(s.terms), RowView(s.out), s.accumulate});
}

}  // namespace

absl::Status SumRows(const Context& context, const RowSums& sums) {
  switch (sums.dtype) {
    case DType::kFloat32:
      return HasRowsOfQuads(sums.terms) && HasRowsOfQuads(sums.out)
                 ? SumRowsAs<Quad>(context, sums)
                 : SumRowsAs<float>(context, sums);
    case DType::kFloat64:
      return SumRowsAs<double>(context, sums);
    case DType::kComplex64:
      return SumRowsAs<Complex<float>>(context, sums);
    case DType::kComplex128:
      return SumRowsAs<Complex<double>>(context, sums);
    default:
      return SumRowsAs<uint64_t>(context, sums);
  }
}

}  // namespace tensord::cuda
