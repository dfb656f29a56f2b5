#ifndef TENSORD_KERNELS_CPU_RANGE_H_
#define TENSORD_KERNELS_CPU_RANGE_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <mutex>

#include "kernels/core/dense.h"

namespace tensord::cpu {

// The least and the greatest of some indices.
struct IndexRange {
  // Whether all of them are in [begin, end), and whether none is.
  bool Within(int64_t begin, int64_t end) const { return least >= begin && greatest < end; }
  bool Outside(int64_t begin, int64_t end) const { return greatest < begin || least >= end; }

  bool operator==(const IndexRange&) const = default;

  void Include(const IndexRange& other) {
    least = std::min(least, other.least);
    greatest = std::max(greatest, other.greatest);
  }

  int64_t least = std::numeric_limits<int64_t>::max();
  int64_t greatest = std::numeric_limits<int64_t>::min();
};

IndexRange RangeOf(const int64_t* indices, int64_t count);

// Collects the ranges that a kernel's pieces saw. Thread-safe.
class SharedRange {
 public:
  void Include(const IndexRange& range) {
    const std::scoped_lock lock(mutex_);
    range_.Include(range);
  }

  // These two are for after the pieces have finished.
  const IndexRange& range() const { return range_; }
  // Fills a primitive's `range` output, if it has one.
  void Report(const Dense& output) const {
    if (!output) return;
    output.data<int64_t>()[0] = range_.least;
    output.data<int64_t>()[1] = range_.greatest;
  }

 private:
  std::mutex mutex_;
  IndexRange range_;
};

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_RANGE_H_
