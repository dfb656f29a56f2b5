#ifndef TENSORD_KERNELS_CORE_SPARSE_H_
#define TENSORD_KERNELS_CORE_SPARSE_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "kernels/core/dense.h"

namespace tensord {

// A COO or CSR tensor with valid, contiguous int64 indices. Copies are shallow; the parts never
// change. Entries may be in any order and repeat a coordinate, unless it is canonical.
class Sparse {
 public:
  Sparse() = default;

  // These check everything, on the host, and widen indices of any integer dtype in `pool`.
  // The parts must be contiguous. `indices` is [nnz, rank], or the same numbers flat.
  static absl::StatusOr<Sparse> Coo(MemoryPool& pool, Shape shape, const Dense& indices,
                                    Dense values);
  static absl::StatusOr<Sparse> Csr(MemoryPool& pool, Shape shape, const Dense& row_offsets,
                                    const Dense& columns, Dense values);

  // For parts that are valid by construction. `row_offsets` is left out for COO.
  static Sparse Unchecked(Shape shape, Dense row_offsets, Dense keys, Dense values, bool canonical);

  DType dtype() const { return values_.dtype(); }
  int rank() const { return static_cast<int>(shape_.size()); }
  const Shape& shape() const { return shape_; }
  int64_t dim(int axis) const { return shape_[axis]; }
  int64_t nnz() const { return values_.dim(0); }
  bool is_csr() const { return static_cast<bool>(row_offsets_); }
  int64_t size_bytes() const;

  // [nnz]
  const Dense& values() const { return values_; }
  // The coordinates that each entry stores: [nnz, rank] for COO, and [nnz, 1] for CSR.
  const Dense& keys() const { return keys_; }
  // CSR: [rows + 1]
  const Dense& row_offsets() const { return row_offsets_; }
  // CSR: [nnz]
  Dense columns() const { return keys_.Flattened(); }

  // Known to be in row-major order, with no coordinate repeated.
  bool canonical() const { return canonical_; }

  // The canonical form of a tensor that is not canonical, shared among its copies. Thread-safe.
  std::optional<Sparse> cached_canonical() const;
  void CacheCanonical(Sparse canonical) const;
  // Of any tensor. Tells whether there was something to drop.
  bool DropCache() const;

 private:
  struct Cache;

  Shape shape_;
  Dense row_offsets_;
  Dense keys_;
  Dense values_;
  bool canonical_ = false;
  std::shared_ptr<Cache> cache_;
};

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_SPARSE_H_
