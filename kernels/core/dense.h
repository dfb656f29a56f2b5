#ifndef TENSORD_KERNELS_CORE_DENSE_H_
#define TENSORD_KERNELS_CORE_DENSE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "kernels/core/buffer.h"
#include "kernels/core/dtype.h"
#include "kernels/core/shape.h"

namespace tensord {

class MemoryPool;

// A strided view of a shared buffer. Copies are shallow, and no method touches the elements.
// The methods that make views take valid arguments: callers check requests first.
class Dense {
 public:
  // No tensor at all: the value of an optional operand that is left out.
  Dense() = default;

  // A row-major tensor at the start of `buffer`.
  Dense(std::shared_ptr<Buffer> buffer, DType dtype, Shape shape);

  // A row-major tensor with dirty elements. Checks the shape.
  static absl::StatusOr<Dense> Allocate(MemoryPool& pool, DType dtype, Shape shape);

  explicit operator bool() const { return buffer_ != nullptr; }

  DType dtype() const { return dtype_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  const Shape& shape() const { return shape_; }
  int64_t dim(int axis) const { return shape_[axis]; }
  // In elements; they may be 0 or negative.
  const Shape& strides() const { return strides_; }
  int64_t stride(int axis) const { return strides_[axis]; }
  int64_t size() const { return ElementCount(shape_); }
  int64_t size_bytes() const { return SaturatingMul(size(), SizeOf(dtype_)); }
  bool contiguous() const;

  const std::shared_ptr<Buffer>& buffer() const { return buffer_; }

  // Of the first element in the buffer, in elements.
  int64_t offset() const { return offset_; }
  // The first element. The buffer must have its memory.
  std::byte* bytes() const { return buffer_->data() + offset_ * SizeOf(dtype_); }
  template <typename T>
  T* data() const {
    return reinterpret_cast<T*>(bytes());
  }
  // All elements of a contiguous tensor.
  template <typename T>
  std::span<T> span() const {
    return {data<T>(), static_cast<size_t>(size())};
  }

  // Of a contiguous tensor.
  Dense Reshaped(Shape shape) const;
  // Of a contiguous tensor, or one of rank 1.
  Dense Flattened() const { return rank() == 1 ? *this : Reshaped({size()}); }

  Dense Sliced(int axis, int64_t start, int64_t length) const;
  // The leading corner of this shape.
  Dense Cropped(Shape shape) const;
  // Drops `axis`, fixed at `position`.
  Dense Selected(int axis, int64_t position) const;
  // Inserts an axis of size 1.
  Dense Unsqueezed(int axis) const;
  Dense Reversed(int axis) const;
  Dense Transposed(int axis, int other_axis) const;
  // By NumPy's rule.
  Dense BroadcastTo(Shape shape) const;
  // Any view that starts `offset` elements from this one's first.
  Dense Restrided(Shape shape, Shape strides, int64_t offset = 0) const;
  // The same bits as another dtype of the same size.
  Dense Reinterpreted(DType dtype) const;

 private:
  std::shared_ptr<Buffer> buffer_;
  DType dtype_ = DType::kFloat64;
  int64_t offset_ = 0;
  Shape shape_;
  Shape strides_;
};

Shape RowMajorStrides(std::span<const int64_t> shape);

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_DENSE_H_
