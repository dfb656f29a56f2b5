#ifndef TENSORD_KERNELS_CPU_TILES_H_
#define TENSORD_KERNELS_CPU_TILES_H_

// Kernels see any view as a series of contiguous tiles in row-major order, so N-dimensional
// traversal and conversion exist once, here.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/core/dense.h"
#include "kernels/cpu/cast.h"
#include "kernels/cpu/move.h"

namespace tensord::cpu {

// In elements. A few tiles fit the first-level cache together.
inline constexpr int64_t kTileSize = 1024;

// Room for one tile of `T`, by default of any dtype.
template <typename T = Bytes<16>>
struct alignas(64) Tile : std::array<T, kTileSize> {};

// Calls `visit(begin, count)` for consecutive tiles of [begin, end).
template <typename Visitor>
void ForEachTile(int64_t begin, int64_t end, const Visitor& visit, int64_t tile_size = kTileSize) {
  for (; begin < end; begin += tile_size) visit(begin, std::min(tile_size, end - begin));
}

// Finds the elements of a view by their row-major positions.
class Walk {
 public:
  explicit Walk(const Dense& view);

  // Covers `count` elements from position `begin` with grids, in order. `done` is the number of
  // elements in the grids before.
  void ForEachGrid(
      int64_t begin, int64_t count,
      absl::FunctionRef<void(const Grid& grid, int64_t rows, int64_t length, int64_t done)> visit)
      const;

  // The address of those elements if they are adjacent in memory, else null.
  std::byte* Adjacent(int64_t begin, int64_t count) const {
    if (strides_[0] != element_size_) return nullptr;
    if (sizes_.size() > 1 && begin % sizes_[0] + count > sizes_[0]) return nullptr;
    return start_ + OffsetOf(begin);
  }

  // Where broadcasting makes tiles repeat: an address that two tiles share only if one starts with
  // the other. Else null.
  const std::byte* RepeatKey(int64_t begin, int64_t count) const {
    const bool repeats = strides_[0] == 0 ? begin % sizes_[0] + count <= sizes_[0]
                                          : sizes_.size() == 2 && strides_[1] == 0;
    return repeats ? start_ + OffsetOf(begin) : nullptr;
  }

  // The elements from `position` on, as far as they follow one stride.
  Lookahead LookaheadAt(int64_t position) const {
    return {reinterpret_cast<intptr_t>(start_) + OffsetOf(position), strides_[0]};
  }

  // Whether every position holds the same element.
  bool uniform() const { return sizes_.size() == 1 && strides_[0] == 0; }

  // Copies between the view and contiguous elements.
  void Load(int64_t begin, int64_t count, void* tile) const;
  void Store(int64_t begin, int64_t count, const void* tile) const;

 private:
  int64_t OffsetOf(int64_t position) const {
    int64_t offset = 0;
    for (size_t axis = 0; axis + 1 < sizes_.size(); position /= sizes_[axis++]) {
      offset += position % sizes_[axis] * strides_[axis];
    }
    return offset + position * strides_.back();
  }

  void FindPattern();
  template <typename Visitor>
  void ForEachPattern(int64_t begin, int64_t count, const Visitor& visit) const;

  std::byte* start_;
  int64_t element_size_;
  MoveLoop move_;
  // Innermost first, in bytes, with axes merged wherever they form one run. Never empty.
  Shape sizes_;
  Shape strides_;
  // Where grids would be tiny: the offsets of the elements of a few slices of one axis, which has
  // `slices_` slices of `slice_size_` elements.
  std::vector<int64_t> pattern_;
  int64_t slices_ = 0;
  int64_t slice_size_ = 0;
};

// Reads a view as tiles of a dtype. Thread-safe.
class TileReader {
 public:
  TileReader(const Dense& view, DType as);

  // Returns the elements in place where it can, else in `tile`. Unless the view is contiguous and
  // needs no conversion, `count` is at most kTileSize.
  const void* ReadBytes(int64_t begin, int64_t count, void* tile) const;

  template <typename T>
  const T* Read(int64_t begin, int64_t count, Tile<T>& tile) const {
    return static_cast<const T*>(ReadBytes(begin, count, tile.data()));
  }

  Lookahead LookaheadAt(int64_t position) const { return walk_.LookaheadAt(position); }

 private:
  Walk walk_;
  CastLoop cast_;
};

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_TILES_H_
