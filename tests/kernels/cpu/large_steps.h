#ifndef TENSORD_TESTS_KERNELS_CPU_LARGE_STEPS_H_
#define TENSORD_TESTS_KERNELS_CPU_LARGE_STEPS_H_

// Primitives that reach each path that the CPU kernels take only for large tensors.

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "kernels/core/primitives.h"

namespace tensord::test {

// A well-mixed number below `limit` for each `i`.
int64_t Scrambled(int64_t i, int64_t limit);

// Makes tensors, with memory or, as a plan does, without.
struct Maker {
  Dense Zeros(DType dtype, const Shape& shape) const;
  // Of int64, from each row-major position.
  Dense Generate(const Shape& shape, absl::FunctionRef<int64_t(int64_t)> element) const;
  Dense Random(const Shape& shape, int64_t limit) const;
  // For a primitive's `range` output.
  Dense Range() const { return Zeros(DType::kInt64, {2}); }

  bool with_memory = true;
};

struct LargeStep {
  std::string_view name;
  // Of a back end with many threads.
  bool takes_scratch;
  // About `n` elements, which is a power of two and at least kLarge.
  Primitive (*make)(const Maker& m, int64_t n);
};

inline constexpr int64_t kLarge = 1 << 18;

std::span<const LargeStep> LargeSteps();

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_CPU_LARGE_STEPS_H_
