#include "kernels/core/dense.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/memory_pool.h"

namespace tensord {

Shape RowMajorStrides(std::span<const int64_t> shape) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = SaturatingMul(stride, shape[axis]);
  }
  return strides;
}

Dense::Dense(std::shared_ptr<Buffer> buffer, DType dtype, Shape shape)
    : buffer_(std::move(buffer)),
      dtype_(dtype),
      shape_(std::move(shape)),
      strides_(RowMajorStrides(shape_)) {}

absl::StatusOr<Dense> Dense::Allocate(MemoryPool& pool, DType dtype, Shape shape) {
  ABSL_RETURN_IF_ERROR(CheckDenseShape(dtype, shape));
  ABSL_ASSIGN_OR_RETURN(auto buffer, pool.Allocate(ElementCount(shape) * SizeOf(dtype)));
  return Dense(std::move(buffer), dtype, std::move(shape));
}

bool Dense::contiguous() const {
  int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape_[axis] != 1 && strides_[axis] != expected) return size() == 0;
    expected = SaturatingMul(expected, shape_[axis]);
  }
  return true;
}

Dense Dense::Restrided(Shape shape, Shape strides, int64_t offset) const {
  Dense view;
  view.buffer_ = buffer_;
  view.dtype_ = dtype_;
  view.shape_ = std::move(shape);
  view.strides_ = std::move(strides);
  // An empty view has no first element to move to.
  view.offset_ = view.size() == 0 ? offset_ : offset_ + offset;
  return view;
}

Dense Dense::Reshaped(Shape shape) const {
  Shape strides = RowMajorStrides(shape);
  return Restrided(std::move(shape), std::move(strides));
}

Dense Dense::Sliced(int axis, int64_t start, int64_t length) const {
  Shape shape = shape_;
  shape[axis] = length;
  return Restrided(std::move(shape), strides_, start * strides_[axis]);
}

Dense Dense::Cropped(Shape shape) const { return Restrided(std::move(shape), strides_); }

Dense Dense::Selected(int axis, int64_t position) const {
  Dense view = Sliced(axis, position, 1);
  view.shape_.erase(view.shape_.begin() + axis);
  view.strides_.erase(view.strides_.begin() + axis);
  return view;
}

Dense Dense::Unsqueezed(int axis) const {
  Dense view = *this;
  view.shape_.insert(view.shape_.begin() + axis, 1);
  view.strides_.insert(view.strides_.begin() + axis, 0);
  return view;
}

Dense Dense::Reversed(int axis) const {
  Shape strides = strides_;
  strides[axis] = -strides[axis];
  return Restrided(shape_, std::move(strides), (shape_[axis] - 1) * strides_[axis]);
}

Dense Dense::Transposed(int axis, int other_axis) const {
  Dense view = *this;
  std::swap(view.shape_[axis], view.shape_[other_axis]);
  std::swap(view.strides_[axis], view.strides_[other_axis]);
  return view;
}

Dense Dense::BroadcastTo(Shape shape) const {
  Shape strides(shape.size(), 0);
  const size_t added = shape.size() - shape_.size();
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    if (shape_[axis] != 1) strides[added + axis] = strides_[axis];
  }
  return Restrided(std::move(shape), std::move(strides));
}

Dense Dense::Reinterpreted(DType dtype) const {
  Dense view = *this;
  view.dtype_ = dtype;
  return view;
}

}  // namespace tensord
