#include "kernels/cpu/tiles.h"

#include <cstring>

namespace tensord::cpu {

Walk::Walk(const Dense& view)
    : start_(view.bytes()),
      element_size_(SizeOf(view.dtype())),
      move_(FindMoveLoop(element_size_)) {
  for (int axis = view.rank() - 1; axis >= 0; --axis) {
    if (view.dim(axis) == 1) continue;
    const int64_t stride = view.stride(axis) * element_size_;
    if (!sizes_.empty() && stride == strides_.back() * sizes_.back()) {
      sizes_.back() *= view.dim(axis);
    } else {
      sizes_.push_back(view.dim(axis));
      strides_.push_back(stride);
    }
  }
  if (sizes_.empty()) {
    sizes_.push_back(1);
    strides_.push_back(element_size_);
  }
  constexpr int64_t kTinyGrid = 64;
  if (sizes_.size() > 2 && view.size() > kTileSize && sizes_[0] * sizes_[1] <= kTinyGrid) {
    FindPattern();
  }
}

void Walk::FindPattern() {
  constexpr int64_t kLongest = kTileSize / 2;
  pattern_.reserve(kLongest);
  pattern_.push_back(0);
  for (size_t axis = 0; 2 * std::ssize(pattern_) <= kLongest; ++axis) {
    slices_ = sizes_[axis];
    slice_size_ = std::ssize(pattern_);
    const int64_t length = std::min(slices_, kLongest / slice_size_) * slice_size_;
    for (int64_t i = slice_size_; i < length; ++i) {
      pattern_.push_back(pattern_[i - slice_size_] + strides_[axis]);
    }
  }
}

// Calls `visit(base, offsets, length, done)` for consecutive runs of elements at `base + offset`.
template <typename Visitor>
void Walk::ForEachPattern(int64_t begin, int64_t count, const Visitor& visit) const {
  for (int64_t done = 0; done < count;) {
    const int64_t skipped = (begin + done) % slice_size_;
    const int64_t slices_left = slices_ - (begin + done) / slice_size_ % slices_;
    const int64_t end = std::min(std::ssize(pattern_), slices_left * slice_size_);
    const int64_t length = std::min(count - done, end - skipped);
    visit(start_ + OffsetOf(begin + done - skipped), &pattern_[skipped], length, done);
    done += length;
  }
}

void Walk::ForEachGrid(
    int64_t begin, int64_t count,
    absl::FunctionRef<void(const Grid&, int64_t, int64_t, int64_t)> visit) const {
  const size_t rank = sizes_.size();
  const int64_t* sizes = sizes_.data();
  const int64_t* strides = strides_.data();
  if (rank == 1) return visit({start_ + begin * strides[0], 0, strides[0]}, 1, count, 0);

  // Each axis has at least 2 elements, so there cannot be more axes than bits.
  std::array<int64_t, 64> position;
  int64_t offset = 0;
  for (size_t axis = 0; axis < rank; begin /= sizes[axis++]) {
    position[axis] = begin % sizes[axis];
    offset += position[axis] * strides[axis];
  }
  for (int64_t done = 0; done < count;) {
    const int64_t left = count - done;
    const int64_t length = std::min(left, sizes[0] - position[0]);
    int64_t rows = length == sizes[0] ? sizes[1] - position[1] : 1;
    if (rows * length > left) rows = left / length;
    visit({start_ + offset, strides[1], strides[0]}, rows, length, done);
    done += rows * length;
    offset += rows * strides[1] - position[0] * strides[0];
    position[0] = 0;
    position[1] += rows;
    for (size_t axis = 1; axis + 1 < rank && position[axis] == sizes[axis]; ++axis) {
      offset += strides[axis + 1] - sizes[axis] * strides[axis];
      position[axis] = 0;
      ++position[axis + 1];
    }
  }
}

void Walk::Load(int64_t begin, int64_t count, void* tile) const {
  if (!pattern_.empty()) {
    return VisitSize(element_size_, [&]<typename T>() {
      const auto load = [tile](std::byte* base, const int64_t* offsets, int64_t n, int64_t done) {
        T* to = static_cast<T*>(tile) + done;
#pragma GCC unroll 4
        for (int64_t i = 0; i < n; ++i) std::memcpy(to + i, base + offsets[i], sizeof(T));
      };
      ForEachPattern(begin, count, load);
    });
  }
  ForEachGrid(begin, count, [&](const Grid& grid, int64_t rows, int64_t length, int64_t done) {
    std::byte* packed = static_cast<std::byte*>(tile) + done * element_size_;
    move_(grid, {packed, length * element_size_, element_size_}, rows, length);
  });
}

void Walk::Store(int64_t begin, int64_t count, const void* tile) const {
  if (!pattern_.empty()) {
    return VisitSize(element_size_, [&]<typename T>() {
      const auto store = [tile](std::byte* base, const int64_t* offsets, int64_t n, int64_t done) {
        const T* from = static_cast<const T*>(tile) + done;
#pragma GCC unroll 4
        for (int64_t i = 0; i < n; ++i) std::memcpy(base + offsets[i], from + i, sizeof(T));
      };
      ForEachPattern(begin, count, store);
    });
  }
  ForEachGrid(begin, count, [&](const Grid& grid, int64_t rows, int64_t length, int64_t done) {
    std::byte* packed = static_cast<std::byte*>(const_cast<void*>(tile)) + done * element_size_;
    move_({packed, length * element_size_, element_size_}, grid, rows, length);
  });
}

TileReader::TileReader(const Dense& view, DType as) : walk_(view) {
  const bool same_bits = view.dtype() == as || (IsInteger(view.dtype()) && IsInteger(as) &&
                                                SizeOf(view.dtype()) == SizeOf(as));
  cast_ = same_bits ? nullptr : FindCastLoop(view.dtype(), as);
}

const void* TileReader::ReadBytes(int64_t begin, int64_t count, void* tile) const {
  const void* elements = walk_.Adjacent(begin, count);
  if (cast_ == nullptr) {
    if (elements != nullptr) return elements;
    walk_.Load(begin, count, tile);
    return tile;
  }
  Tile<> packed;
  if (elements == nullptr) {
    walk_.Load(begin, count, packed.data());
    elements = packed.data();
  }
  cast_(elements, tile, count);
  return tile;
}

}  // namespace tensord::cpu
