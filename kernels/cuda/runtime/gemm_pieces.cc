#include "kernels/cuda/runtime/gemm_pieces.h"

#include <algorithm>
#include <initializer_list>

namespace tensord::cuda {
namespace {

// So that pieces take about the same time in any dtype.
int64_t MostMultiplyAdds(DType dtype, const GemmLimits& limits) {
  if (IsHalf(dtype)) return limits.multiply_adds * 8;
  if (IsInteger(dtype)) return limits.multiply_adds / 16;
  const int64_t widening = SizeOf(dtype) / 4;
  return limits.multiply_adds / (widening * widening);
}

// Keeps long sides a multiple of the kernels' tiles, and so the later pieces aligned.
void HalveLongest(std::initializer_list<int64_t*> sides) {
  constexpr int64_t kTile = 256;
  int64_t& side = *std::ranges::max(sides, {}, [](const int64_t* listed) { return *listed; });
  side = RoundUp(CeilDiv(side, 2), side > 2 * kTile ? kTile : 1);
}

ProductShape LargestForBlas(const primitive::Gemm& gemm, const GemmLimits& limits) {
  const ProductShape whole = ProductShape::Of(gemm.a, gemm.b);
  ProductShape most = {std::min(whole.batch, limits.batch), std::min(whole.m, limits.side),
                       std::min(whole.n, limits.side), std::min(whole.k, limits.stride)};
  // A block of one row needs no stride.
  if (whole.n > limits.stride) most.k = 1;
  if (whole.n > limits.stride || whole.k > limits.stride) most.m = 1;
  if (gemm.out.rank() == 2) {
    const bool joins = whole.n <= limits.stride && most.k == whole.k;
    most.batch = joins ? std::min(whole.batch, limits.stride / whole.k) : 1;
  }
  return most;
}

GemmPieces WithScratch(const primitive::Gemm& gemm, const ProductShape& most) {
  const DType factors = FactorType(gemm);
  const DType dtype = gemm.out.dtype();
  const bool sums = gemm.out.rank() == 2;
  GemmPieces pieces = {most};
  if (gemm.a.dtype() != factors || (sums && most.batch > 1)) {
    pieces.a_bytes = ElementCount({{most.batch, most.m, most.k, SizeOf(factors)}});
  }
  if (gemm.b.dtype() != factors) {
    pieces.b_bytes = ElementCount({{most.batch, most.k, most.n, SizeOf(factors)}});
  }
  const ElementBits alpha = BitsOf(gemm.alpha, dtype);
  const bool rounds_later = IsHalf(dtype) && most.k < gemm.a.dim(2);
  if (rounds_later || (!IsInteger(dtype) && ToComplex(LoadScalar(dtype, alpha.data())) == 0.0)) {
    pieces.unfinished_bytes =
        ElementCount({{sums ? 1 : most.batch, most.m, most.n, SizeOf(ComputeType(dtype))}});
  }
  return pieces;
}

}  // namespace

DType FactorType(const primitive::Gemm& gemm) {
  const bool on_tensor_cores = IsHalf(gemm.a.dtype()) && gemm.b.dtype() == gemm.a.dtype() &&
                               gemm.out.dtype() == DType::kFloat32;
  return on_tensor_cores ? gemm.a.dtype() : gemm.out.dtype();
}

GemmPieces CutGemm(const primitive::Gemm& gemm, const GemmLimits& limits) {
  const int64_t most_multiply_adds = MostMultiplyAdds(FactorType(gemm), limits);
  for (ProductShape most = LargestForBlas(gemm, limits);;) {
    const GemmPieces pieces = WithScratch(gemm, most);
    auto& [batch, m, n, k] = most;
    const bool too_long = ElementCount({{batch, m, n, k}}) > most_multiply_adds;
    const int64_t bytes = std::max({pieces.a_bytes, pieces.b_bytes, pieces.unfinished_bytes});
    if (!too_long && bytes <= limits.scratch_bytes) return pieces;
    if (batch > 1) {
      HalveLongest({&batch});
    } else if (too_long) {
      HalveLongest({&m, &n, &k});
    } else if (bytes == pieces.unfinished_bytes) {
      HalveLongest({&m, &n});
    } else {
      HalveLongest({bytes == pieces.a_bytes ? &m : &n, &k});
    }
  }
}

}  // namespace tensord::cuda
