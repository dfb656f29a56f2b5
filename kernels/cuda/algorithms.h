#ifndef TENSORD_KERNELS_CUDA_ALGORITHMS_H_
#define TENSORD_KERNELS_CUDA_ALGORITHMS_H_

// What Thrust, CUB and the runtime do for us. All of it is on integers, where the order of the
// work cannot change the result. None of it waits for the stream.

#include <bit>
#include <cstdint>

#include "kernels/cuda/system.h"

namespace tensord::cuda {

absl::Status Zero(const Context& context, void* data, int64_t bytes);

// Replaces each number with the sum up to and including it.
absl::Status Accumulate(const Context& context, int64_t* numbers, int64_t count);
int64_t AccumulateScratchBytes(int64_t count);

// The bits that numbers below `limit` need.
inline int BitsBelow(int64_t limit) {
  return std::bit_width(static_cast<uint64_t>(Max(limit, 1) - 1));
}

// An array of 32-bit or 64-bit numbers. Sorting the narrow ones takes half the time.
struct Numbers {
  TENSORD_HOST_DEVICE explicit operator bool() const { return data != nullptr; }
  TENSORD_DEVICE int64_t operator[](int64_t i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const uint32_t*>(data)[i];
  }
  TENSORD_DEVICE void Set(int64_t i, int64_t value) const {
    if (wide) {
      static_cast<int64_t*>(data)[i] = value;
    } else {
      static_cast<uint32_t*>(data)[i] = static_cast<uint32_t>(value);
    }
  }

  void* data = nullptr;
  bool wide = false;
};

struct Pairs {
  Numbers keys;
  Numbers values;
};

// A stable radix sort of `count` pairs, whose keys have at most `bits` bits and whose values can
// hold a position.
class PairSorter {
 public:
  static int64_t ScratchBytes(int64_t count, int bits);
  static absl::StatusOr<PairSorter> Make(Scratch& scratch, int64_t count, int bits);

  // To fill before Sort, and to ask for again after it.
  const Pairs& pairs() const { return pairs_; }

  absl::Status Sort(const Context& context) { return Sort(context, bits_); }
  // For keys that have fewer bits this time.
  absl::Status Sort(const Context& context, int bits);

 private:
  template <typename Word>
  absl::Status SortAs(const Context& context, int bits);

  int64_t count_ = 0;
  int bits_ = 0;
  Pairs pairs_;
  Pairs spare_;
  std::byte* temporary_ = nullptr;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_ALGORITHMS_H_
