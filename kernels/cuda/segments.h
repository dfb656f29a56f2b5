#ifndef TENSORD_KERNELS_CUDA_SEGMENTS_H_
#define TENSORD_KERNELS_CUDA_SEGMENTS_H_

#include <cstdint>

#include "kernels/cuda/batch.h"

namespace tensord::cuda {

// Finds the segment that holds a position, among segments given by their offsets. A coarse index
// keeps each search short and in the cache. A position before all segments is in segment -1, and
// one after them in the segment after the last.
class Segments {
 public:
  static constexpr int kCoarseBits = 8;

  static int64_t ScratchBytes(int64_t positions) {
    return Scratch::Bytes<int64_t>(CoarseSize(positions));
  }
  static absl::StatusOr<Segments> Make(const Context& context, Scratch& scratch,
                                       const Dense& offsets, int64_t positions);

  TENSORD_DEVICE int64_t Holding(int64_t position) const {
    return From(coarse_[position >> kCoarseBits], position);
  }

  // Of ascending positions.
  template <int kItems>
  TENSORD_DEVICE void Holding(const int64_t (&positions)[kItems], int64_t (&ids)[kItems]) const {
    int64_t id = coarse_[positions[0] >> kCoarseBits];
    int64_t end = INT64_MIN;
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      if (positions[i] >= end) {
        id = From(id, positions[i]);
        end = id + 1 < offset_count_ ? offsets_[id + 1] : INT64_MAX;
      }
      ids[i] = id;
    }
  }

 private:
  static int64_t CoarseSize(int64_t positions) { return (positions >> kCoarseBits) + 2; }

  TENSORD_DEVICE int64_t From(int64_t least, int64_t position) const {
    const int64_t greatest = coarse_[(position >> kCoarseBits) + 1];
    const auto begun = [&](int64_t id) { return offsets_[id] <= position; };
    return FirstNot(least + 1, greatest + 1, begun) - 1;
  }

  const int64_t* offsets_ = nullptr;
  int64_t offset_count_ = 0;
  const int64_t* coarse_ = nullptr;
};

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_SEGMENTS_H_
