#include "kernels/cuda/runtime/speed.h"

#include <algorithm>
#include <variant>

#include "absl/status/status_macros.h"
#include "kernels/cuda/runtime/gemm_pieces.h"

namespace tensord::cuda {
namespace {

// The part of a peak rate that kernels reach.
constexpr double kEfficiency = 0.7;
constexpr double kLaunchNanoseconds = 5000;
// The bytes a nanosecond that EstimateCost assumes of a core.
constexpr double kHostBytes = 16;

// A virtual device may report 0, and then gets `fallback`.
absl::StatusOr<double> Attribute(Gpu& gpu, cudaDeviceAttr attribute, double fallback) {
  int value = 0;
  ABSL_RETURN_IF_ERROR(gpu.Check(cudaDeviceGetAttribute(&value, attribute, gpu.ordinal()),
                                 "reading the properties"));
  return value > 0 ? value : fallback;
}

// Irregular primitives sort, scan or reduce, in several passes.
double TypicalLaunches(const Primitive& step) {
  const bool single = std::holds_alternative<primitive::Map>(step) ||
                      std::holds_alternative<primitive::Copy>(step) ||
                      std::holds_alternative<primitive::Gemm>(step);
  return single ? 1 : 4;
}

}  // namespace

absl::StatusOr<Speed> Speed::Of(Gpu& gpu) {
  ABSL_ASSIGN_OR_RETURN(const double kilohertz, Attribute(gpu, cudaDevAttrClockRate, 1e6));
  ABSL_ASSIGN_OR_RETURN(const double memory_kilohertz,
                        Attribute(gpu, cudaDevAttrMemoryClockRate, 4e6));
  ABSL_ASSIGN_OR_RETURN(const double bus_bits,
                        Attribute(gpu, cudaDevAttrGlobalMemoryBusWidth, 256));
  ABSL_ASSIGN_OR_RETURN(const double float64_slowdown,
                        Attribute(gpu, cudaDevAttrSingleToDoublePrecisionPerfRatio, 64));
  const cudaDeviceProp& properties = gpu.properties();
  const double lanes = properties.major == 8 && properties.minor == 0 ? 64 : 128;
  Speed speed;
  // Memory moves data on both edges of its clock.
  speed.bytes_ = kEfficiency * 2 * memory_kilohertz / 1e6 * bus_bits / 8;
  speed.float32_multiply_adds_ =
      kEfficiency * kilohertz / 1e6 * lanes * properties.multiProcessorCount;
  speed.float64_multiply_adds_ = speed.float32_multiply_adds_ / float64_slowdown;
  return speed;
}

double Speed::MultiplyAddRate(const primitive::Gemm& gemm) const {
  const DType dtype = FactorType(gemm);
  if (IsHalf(dtype)) return float32_multiply_adds_ * 8;
  if (IsInteger(dtype)) return float32_multiply_adds_ / (SizeOf(dtype) == 8 ? 16 : 8);
  const bool wide = RealType(dtype) == DType::kFloat64;
  return (wide ? float64_multiply_adds_ : float32_multiply_adds_) / (IsComplex(dtype) ? 4 : 1);
}

int64_t Speed::EstimateNanoseconds(const Primitive& step) const {
  double time = 0;
  if (const auto* gemm = std::get_if<primitive::Gemm>(&step)) {
    const auto bytes = [](const Dense& x) { return static_cast<double>(x.size_bytes()); };
    const double multiply_adds =
        static_cast<double>(gemm->a.size()) * static_cast<double>(gemm->b.dim(2));
    time = std::max(multiply_adds / MultiplyAddRate(*gemm),
                    (bytes(gemm->a) + bytes(gemm->b) + bytes(gemm->out)) / bytes_);
  } else {
    time = static_cast<double>(EstimateCost(step)) * kHostBytes / bytes_;
  }
  return static_cast<int64_t>(std::min(time + TypicalLaunches(step) * kLaunchNanoseconds, 0x1p62));
}

}  // namespace tensord::cuda
