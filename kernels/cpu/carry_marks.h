#ifndef TENSORD_KERNELS_CPU_CARRY_MARKS_H_
#define TENSORD_KERNELS_CPU_CARRY_MARKS_H_

#include <algorithm>
#include <cstdint>

namespace tensord::cpu {

// Replaces each element, none of which is negative, by the greatest so far.
inline void CarryMarks(int64_t* marks, int64_t count, int64_t stride = 1) {
  int64_t greatest = 0;
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; ++i) {
    marks[i * stride] = greatest = std::max(greatest, marks[i * stride]);
  }
}

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_CARRY_MARKS_H_
