#ifndef TENSORD_KERNELS_CPU_FIRST_NOT_H_
#define TENSORD_KERNELS_CPU_FIRST_NOT_H_

#include <algorithm>
#include <cstdint>
#include <ranges>

namespace tensord::cpu {

// The first position in [begin, end) that is not `before`, or else `end`. Those that are come
// first.
template <typename Predicate>
int64_t FirstNot(int64_t begin, int64_t end, const Predicate& before) {
  return *std::ranges::partition_point(std::views::iota(begin, end), before);
}

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_FIRST_NOT_H_
