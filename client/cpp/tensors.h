#ifndef TENSORD_CLIENT_CPP_TENSORS_H_
#define TENSORD_CLIENT_CPP_TENSORS_H_

// Moves a program's own data into and out of tensors.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/core/dense.h"
#include "kernels/core/element.h"
#include "kernels/core/sparse.h"
#include "kernels/core/tensor.h"

// Inline, so that a program can link the server too, which has its own names in `tensord`.
namespace tensord::inline client {

// A row-major tensor over `size_bytes` at `data`, which are never written. `owner` keeps them
// alive; without one they must outlive the tensor and every call that takes it.
absl::StatusOr<Dense> BorrowBytes(const void* data, int64_t size_bytes, DType dtype, Shape shape,
                                  std::shared_ptr<const void> owner = nullptr);

// BorrowBytes for a vector, array or span.
template <std::ranges::contiguous_range Elements>
  requires std::ranges::borrowed_range<Elements>
absl::StatusOr<Dense> Borrow(Elements&& elements, Shape shape,
                             std::shared_ptr<const void> owner = nullptr) {
  using T = std::ranges::range_value_t<Elements>;
  return BorrowBytes(std::ranges::data(elements), std::ranges::size(elements) * sizeof(T),
                     DTypeOf<T>(), std::move(shape), std::move(owner));
}

// A row-major tensor that owns `elements`. Move the vector in to avoid a copy.
template <typename T>
absl::StatusOr<Dense> MakeDense(std::vector<T> elements, Shape shape) {
  // std::vector<bool> packs its elements into bits.
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  auto owner = std::make_shared<std::vector<Stored>>();
  if constexpr (std::is_same_v<T, bool>) {
    owner->assign(elements.begin(), elements.end());
  } else {
    *owner = std::move(elements);
  }
  return BorrowBytes(owner->data(), owner->size() * sizeof(Stored), DTypeOf<T>(), std::move(shape),
                     owner);
}

// The same, of rank 1.
template <typename T>
Dense MakeDense(std::vector<T> elements) {
  const int64_t size = std::ssize(elements);
  return *MakeDense(std::move(elements), {size});
}

// Whether a part of `tensor` was borrowed without an owner.
bool LacksOwner(const Tensor& tensor);

// Checked sparse tensors that share their parts. `indices` is [nnz, rank], or the same flat.
absl::StatusOr<Sparse> MakeCoo(Shape shape, const Dense& indices, const Dense& values);
absl::StatusOr<Sparse> MakeCsr(Shape shape, const Dense& row_offsets, const Dense& columns,
                               const Dense& values);

// `dense` itself if it is row-major, else a row-major copy of the view.
absl::StatusOr<Dense> Contiguous(const Dense& dense);

// Fails unless `dense` is a row-major tensor of this dtype.
absl::Status CheckElements(const Dense& dense, DType dtype);

// The elements in place, valid while `dense` or a copy of it lives. T must match the dtype.
template <typename T>
absl::StatusOr<std::span<const T>> ToSpan(const Dense& dense) {
  if (absl::Status status = CheckElements(dense, DTypeOf<T>()); !status.ok()) return status;
  return dense.span<const T>();
}

// A row-major copy of the elements. T must match the dtype.
template <typename T>
absl::StatusOr<std::vector<T>> ToVector(const Dense& dense) {
  const absl::StatusOr<Dense> contiguous = Contiguous(dense);
  if (!contiguous.ok()) return contiguous.status();
  const absl::StatusOr<std::span<const T>> elements = ToSpan<T>(*contiguous);
  if (!elements.ok()) return elements.status();
  return std::vector<T>(elements->begin(), elements->end());
}

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_TENSORS_H_
