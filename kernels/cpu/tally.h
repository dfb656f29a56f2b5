#ifndef TENSORD_KERNELS_CPU_TALLY_H_
#define TENSORD_KERNELS_CPU_TALLY_H_

#include <cstdint>

#include "kernels/cpu/move.h"

namespace tensord::cpu {

// Counters for the values 0 to `bins` - 1, in memory that the caller provides.
class Tally {
 public:
  // The most values that one Tally can take.
  static constexpr int64_t kCapacity = int64_t{1} << 31;

  static int64_t SizeBytes(int64_t bins);

  // Refers to counters that may already be in use. They start as SizeBytes zeros.
  Tally(void* memory, int64_t bins);

  void Count(const int64_t* values, int64_t count, Lookahead next);
  // Adds the counts of bins [begin, end) to totals[begin] and on.
  void AddTo(int64_t* totals, int64_t begin, int64_t end) const;

 private:
  uint32_t* counters_;
  int64_t bins_;
};

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_TALLY_H_
