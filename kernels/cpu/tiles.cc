#include "kernels/cpu/tiles.h"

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
  ForEachGrid(begin, count, [&](const Grid& grid, int64_t rows, int64_t length, int64_t done) {
    std::byte* packed = static_cast<std::byte*>(tile) + done * element_size_;
    move_(grid, {packed, length * element_size_, element_size_}, rows, length);
  });
}

void Walk::Store(int64_t begin, int64_t count, const void* tile) const {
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
