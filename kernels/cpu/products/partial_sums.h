#ifndef TENSORD_KERNELS_CPU_PRODUCTS_PARTIAL_SUMS_H_
#define TENSORD_KERNELS_CPU_PRODUCTS_PARTIAL_SUMS_H_

// A product with few results and long sums is shared among threads by cutting the sums into parts.

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "kernels/core/dense.h"
#include "kernels/cpu/context.h"

namespace tensord::cpu {

inline constexpr int64_t kMostParts = 128;

// How many the machine was built with, whether or not this process may use them, and at least 2.
// Unlike the thread count it is fixed for a device, so cuts that change the rounding may follow it.
int64_t Processors();

// Sets `to` to the sum of `count` (up to kMostParts) rows of `length` elements, which start
// `stride` elements apart, or with `accumulate` adds that sum to it.
void SumRows(DType dtype, const std::byte* rows, int64_t count, int64_t length, int64_t stride,
             bool accumulate, std::byte* to);

// SumRows on threads, for `count` slots of `parts` that each have the shape of `out`.
absl::Status SumParts(const Context& context, const Scratch& parts, int64_t count, bool accumulate,
                      const Dense& out);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_PRODUCTS_PARTIAL_SUMS_H_
