#include "kernels/core/sparse.h"

#include <algorithm>
#include <mutex>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/element.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

template <typename... Parts>
absl::Status Malformed(const Parts&... parts) {
  return Error(Reason::kMalformedTensor, parts...);
}

absl::StatusOr<Dense> WidenIndices(MemoryPool& pool, std::string_view name, const Dense& indices) {
  if (!IsInteger(indices.dtype())) {
    return Error(Reason::kUnsupportedDtype, name, " must be integers, not ", indices.dtype());
  }
  if (indices.dtype() == DType::kUint64) {
    for (uint64_t index : indices.span<uint64_t>()) {
      if (std::in_range<int64_t>(index)) continue;
      return Error(Reason::kIndexOutOfRange, name, " holds ", index, ", which is out of range");
    }
  }
  if (SizeOf(indices.dtype()) == 8) return indices.Reinterpreted(DType::kInt64);
  ABSL_ASSIGN_OR_RETURN(Dense wide, Dense::Allocate(pool, DType::kInt64, indices.shape()));
  VisitDType(indices.dtype(), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) std::ranges::copy(indices.span<T>(), wide.data<int64_t>());
  });
  return wide;
}

absl::Status CheckShapeAndValues(const Shape& shape, const Dense& values) {
  ABSL_RETURN_IF_ERROR(CheckShape(shape));
  if (values.rank() == 1) return absl::OkStatus();
  return Malformed("values must have rank 1, but is ", FormatShape(values.shape()));
}

bool InRange(int64_t index, int64_t size) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(size);
}

absl::Status CheckRowOffsets(std::span<const int64_t> offsets, int64_t nnz) {
  if (offsets.front() != 0) return Malformed("row_offsets must start at 0, not ", offsets.front());
  const auto drop = std::ranges::is_sorted_until(offsets);
  if (drop != offsets.end()) {
    return Malformed("row_offsets must not decrease, but element ", drop - offsets.begin(), " is ",
                     *drop, " after ", drop[-1]);
  }
  if (offsets.back() == nnz) return absl::OkStatus();
  return Malformed("row_offsets must end at the number of values (", nnz, "), not ",
                   offsets.back());
}

}  // namespace

struct Sparse::Cache {
  std::mutex mutex;
  std::optional<Sparse> canonical;
};

Sparse Sparse::Unchecked(Shape shape, Dense row_offsets, Dense keys, Dense values, bool canonical) {
  Sparse sparse;
  sparse.shape_ = std::move(shape);
  sparse.row_offsets_ = std::move(row_offsets);
  sparse.keys_ = std::move(keys);
  sparse.values_ = std::move(values);
  sparse.canonical_ = canonical || sparse.nnz() <= 1;
  if (!sparse.canonical_) sparse.cache_ = std::make_shared<Cache>();
  return sparse;
}

absl::StatusOr<Sparse> Sparse::Coo(MemoryPool& pool, Shape shape, const Dense& indices,
                                   Dense values) {
  ABSL_RETURN_IF_ERROR(CheckShapeAndValues(shape, values));
  const int64_t nnz = values.dim(0);
  const auto rank = std::ssize(shape);
  const Shape expected = {nnz, rank};
  if (indices.shape() != expected && indices.shape() != Shape{nnz * rank}) {
    return Malformed("indices is ", FormatShape(indices.shape()), ", but ", nnz, " values at rank ",
                     rank, " need ", FormatShape(expected));
  }
  ABSL_ASSIGN_OR_RETURN(const Dense keys, WidenIndices(pool, "indices", indices));
  bool canonical = true;
  const int64_t* sizes = shape.data();
  const int64_t* key = keys.data<int64_t>();
  for (int64_t entry = 0; entry < nnz; ++entry, key += rank) {
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (InRange(key[axis], sizes[axis])) continue;
      return Error(Reason::kIndexOutOfRange, "entry ", entry, " is at ",
                   FormatShape({key, shape.size()}), ", outside the shape ", FormatShape(shape));
    }
    canonical =
        canonical && (entry == 0 || std::lexicographical_compare(key - rank, key, key, key + rank));
  }
  return Unchecked(std::move(shape), {}, keys.Reshaped(expected), std::move(values), canonical);
}

absl::StatusOr<Sparse> Sparse::Csr(MemoryPool& pool, Shape shape, const Dense& row_offsets,
                                   const Dense& columns, Dense values) {
  ABSL_RETURN_IF_ERROR(CheckShapeAndValues(shape, values));
  if (shape.size() != 2) return Malformed("CSR has rank 2, but the shape is ", FormatShape(shape));
  if (row_offsets.rank() != 1 || row_offsets.dim(0) - 1 != shape[0]) {
    return Malformed("row_offsets is ", FormatShape(row_offsets.shape()),
                     ", but must have one element more than the ", shape[0], " rows");
  }
  if (columns.shape() != values.shape()) {
    return Malformed("columns is ", FormatShape(columns.shape()), " and values is ",
                     FormatShape(values.shape()), "; they must be equal");
  }
  const int64_t nnz = values.dim(0);
  ABSL_ASSIGN_OR_RETURN(Dense wide_offsets, WidenIndices(pool, "row_offsets", row_offsets));
  ABSL_ASSIGN_OR_RETURN(const Dense keys, WidenIndices(pool, "columns", columns));
  const std::span<const int64_t> offsets = wide_offsets.span<int64_t>();
  ABSL_RETURN_IF_ERROR(CheckRowOffsets(offsets, nnz));
  bool canonical = true;
  const int64_t width = shape[1];
  const int64_t* column = keys.data<int64_t>();
  for (size_t row = 0; row + 1 < offsets.size(); ++row) {
    int64_t previous = -1;
    for (int64_t entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
      if (!InRange(column[entry], width)) {
        return Error(Reason::kIndexOutOfRange, "entry ", entry, " has column ", column[entry],
                     ", outside the shape ", FormatShape(shape));
      }
      canonical &= column[entry] > previous;
      previous = column[entry];
    }
  }
  return Unchecked(std::move(shape), std::move(wide_offsets), keys.Reshaped({nnz, 1}),
                   std::move(values), canonical);
}

int64_t Sparse::size_bytes() const {
  return (is_csr() ? row_offsets_.size_bytes() : 0) + keys_.size_bytes() + values_.size_bytes();
}

std::optional<Sparse> Sparse::cached_canonical() const {
  const std::scoped_lock lock(cache_->mutex);
  return cache_->canonical;
}

void Sparse::CacheCanonical(Sparse canonical) const {
  const std::scoped_lock lock(cache_->mutex);
  if (!cache_->canonical) cache_->canonical = std::move(canonical);
}

bool Sparse::DropCache() const {
  if (cache_ == nullptr) return false;
  std::optional<Sparse> dropped;
  const std::scoped_lock lock(cache_->mutex);
  dropped.swap(cache_->canonical);
  return dropped.has_value();
}

}  // namespace tensord
