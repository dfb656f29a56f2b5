#include "client/cpp/tensors.h"

#include <cstdlib>
#include <cstring>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/core/memory_pool.h"

namespace tensord::inline client {
namespace {

// Marks the buffers that nothing keeps alive.
struct OwnerlessDeleter : std::default_delete<Buffer> {};

bool IsOwnerless(const Dense& dense) {
  return std::get_deleter<OwnerlessDeleter>(dense.buffer()) != nullptr;
}

absl::Status CheckPresent(const Dense& dense) {
  if (dense) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "the Dense is empty; make it with MakeDense or Borrow");
}

// In tiles, so that both sides stay in cache when one is transposed.
template <int64_t kSize>
void CopyMatrix(const Dense& from, const Dense& to) {
  constexpr int64_t kTile = 32;
  const int64_t rows = from.dim(0);
  const int64_t columns = from.dim(1);
  const int64_t from_step = from.stride(1) * kSize;
  for (int64_t top = 0; top < rows; top += kTile) {
    for (int64_t left = 0; left < columns; left += kTile) {
      const int64_t width = std::min(kTile, columns - left);
      for (int64_t row = top; row < std::min(top + kTile, rows); ++row) {
        const std::byte* in = from.bytes() + row * from.stride(0) * kSize + left * from_step;
        std::byte* out = to.bytes() + (row * to.stride(0) + left) * kSize;
        for (int64_t i = 0; i < width; ++i) std::memcpy(out + i * kSize, in + i * from_step, kSize);
      }
    }
  }
}

// The last axis of `to` has stride 1.
void CopyStrided(const Dense& from, const Dense& to) {
  if (from.rank() == 1) {
    CopyStrided(from.Unsqueezed(0), to.Unsqueezed(0));
  } else if (from.rank() == 2) {
    VisitDType(from.dtype(), [&]<typename T>() { CopyMatrix<sizeof(T)>(from, to); });
  } else {
    // Peel off the axis that strides furthest, to leave the source's nearest one to the tiles.
    const auto outer = std::span(from.strides()).first(from.rank() - 1);
    const auto far = std::ranges::max_element(outer, {}, [](int64_t s) { return std::abs(s); });
    const auto axis = static_cast<int>(far - outer.begin());
    for (int64_t i = 0; i < from.dim(axis); ++i) {
      CopyStrided(from.Selected(axis, i), to.Selected(axis, i));
    }
  }
}

}  // namespace

absl::StatusOr<Dense> BorrowBytes(const void* data, int64_t size_bytes, DType dtype, Shape shape,
                                  std::shared_ptr<const void> owner) {
  ABSL_RETURN_IF_ERROR(CheckDenseShape(dtype, shape));
  const int64_t count = ElementCount(shape);
  if (size_bytes != count * SizeOf(dtype)) {
    return Error(Reason::kMalformedTensor, "shape ", FormatShape(shape), " needs ", count, " ",
                 dtype, " elements (", count * SizeOf(dtype), " bytes), but got ", size_bytes,
                 " bytes");
  }
  if (data == nullptr && size_bytes > 0) return Error(Reason::kInvalidArgument, "data is null");
  void* bytes = const_cast<void*>(data);
  auto buffer =
      owner ? std::make_shared<Buffer>(bytes, size_bytes, std::move(owner))
            : std::shared_ptr<Buffer>(new Buffer(bytes, size_bytes, nullptr), OwnerlessDeleter());
  return Dense(std::move(buffer), dtype, std::move(shape));
}

bool LacksOwner(const Tensor& tensor) {
  const auto* sparse = std::get_if<Sparse>(&tensor);
  if (sparse == nullptr) return IsOwnerless(std::get<Dense>(tensor));
  return IsOwnerless(sparse->values()) || IsOwnerless(sparse->keys()) ||
         IsOwnerless(sparse->row_offsets());
}

absl::StatusOr<Sparse> MakeCoo(Shape shape, const Dense& indices, const Dense& values) {
  ABSL_ASSIGN_OR_RETURN(const Dense keys, Contiguous(indices));
  ABSL_ASSIGN_OR_RETURN(Dense entries, Contiguous(values));
  return Sparse::Coo(MemoryPool::Unlimited(), std::move(shape), keys, std::move(entries));
}

absl::StatusOr<Sparse> MakeCsr(Shape shape, const Dense& row_offsets, const Dense& columns,
                               const Dense& values) {
  ABSL_ASSIGN_OR_RETURN(const Dense offsets, Contiguous(row_offsets));
  ABSL_ASSIGN_OR_RETURN(const Dense keys, Contiguous(columns));
  ABSL_ASSIGN_OR_RETURN(Dense entries, Contiguous(values));
  return Sparse::Csr(MemoryPool::Unlimited(), std::move(shape), offsets, keys, std::move(entries));
}

absl::StatusOr<Dense> Contiguous(const Dense& dense) {
  ABSL_RETURN_IF_ERROR(CheckPresent(dense));
  if (dense.contiguous()) return dense;
  ABSL_ASSIGN_OR_RETURN(Dense copy,
                        Dense::Allocate(MemoryPool::Unlimited(), dense.dtype(), dense.shape()));
  CopyStrided(dense, copy);
  return copy;
}

absl::Status CheckElements(const Dense& dense, DType dtype) {
  ABSL_RETURN_IF_ERROR(CheckPresent(dense));
  if (dense.dtype() != dtype) {
    return Error(Reason::kUnsupportedDtype, "the tensor holds ", dense.dtype(), ", not ", dtype);
  }
  if (dense.contiguous()) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "the tensor is a strided view; use ToVector");
}

}  // namespace tensord::inline client
