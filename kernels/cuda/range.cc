#include "kernels/cuda/extremes.h"
#include "kernels/cuda/steps.h"

namespace tensord::cuda {
namespace {

constexpr int64_t kInfinityBits = 0x7FF0000000000000;

// Between the bits of a float64 and an integer that sorts as it does, in either direction.
TENSORD_DEVICE int64_t FlipNegative(int64_t bits) { return bits < 0 ? bits ^ INT64_MAX : bits; }

TENSORD_DEVICE Extremes ExtremesOf(int64_t value) { return {value, value}; }

// A NaN takes over both ends, and adding 0 turns -0.0 into 0.0.
TENSORD_DEVICE Extremes ExtremesOf(double value) {
  if (isnan(value)) return {INT64_MIN, INT64_MAX};
  return ExtremesOf(FlipNegative(formulas::BitCast<int64_t>(value + 0.0)));
}

template <typename T>
struct IncludeElements {
  static constexpr int kItems = 8;

  TENSORD_DEVICE void operator()(const Batch<kItems>& batch, Extremes& seen) const {
    T values[kItems];
    x.Load(batch.positions, values);
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) seen.Include(ExtremesOf(values[i]));
  }

  ViewReader x;
};

struct RestoreFloats {
  TENSORD_DEVICE void operator()(int64_t /*only*/) const {
    const bool empty = range[0] > range[1];
    range[0] = empty ? kInfinityBits : FlipNegative(range[0]);
    range[1] = empty ? kInfinityBits | INT64_MIN : FlipNegative(range[1]);
  }

  int64_t* range;
};

struct WriteEmptyRange {
  TENSORD_DEVICE void operator()(int64_t /*only*/) const {
    range[0] = Extremes::None().least;
    range[1] = Extremes::None().greatest;
  }

  int64_t* range;
};

}  // namespace

absl::Status ResetRange(const Context& context, int64_t* range) {
  return ForEach(context, 1, WriteEmptyRange{range});
}

absl::Status Run(const Context& context, const primitive::Range& p) {
  auto* range = p.range.data<int64_t>();
  if (p.range.dtype() == DType::kInt64) {
    return ForEachBatch(context, p.x.size(), range, IncludeElements<int64_t>{ViewReader(p.x)});
  }
  ABSL_RETURN_IF_ERROR(
      ForEachBatch(context, p.x.size(), range, IncludeElements<double>{ViewReader(p.x)}));
  return ForEach(context, 1, RestoreFloats{range});
}

}  // namespace tensord::cuda
