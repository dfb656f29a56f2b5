#ifndef TENSORD_KERNELS_OPS_OPERANDS_MAKERS_H_
#define TENSORD_KERNELS_OPS_OPERANDS_MAKERS_H_

// What a row names to say how its op's operands are made for a benchmark; see Draft.

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

#include "absl/status/status.h"

namespace tensord {

class Draft;

namespace make {

template <size_t kLength>
struct Signature {
  // NOLINTNEXTLINE(google-explicit-constructor): rows write it as a string.
  constexpr Signature(const char (&text)[kLength]) { std::copy_n(text, kLength, letters.begin()); }

  std::array<char, kLength> letters{};
};

absl::Status FromSignature(Draft& draft, std::string_view signature);

// The first parameters are dense values with these axes, as in einsum: Axes<"mk,kn->mn">.
template <Signature kSignature>
absl::Status Axes(Draft& draft) {
  return FromSignature(draft, kSignature.letters.data());
}

// The first parameter is a dense tensor of any rank, with...
absl::Status Unary(Draft& draft);    // uniform values,
absl::Status Samples(Draft& draft);  // values that follow the skew,
absl::Status Mask(Draft& draft);     // zeros that follow the density.

// The first `count` parameters are dense values of one shape, unless the recipe gives others.
absl::Status AddAlike(Draft& draft, int count);
template <int kCount>
absl::Status Alike(Draft& draft) {
  return AddAlike(draft, kCount);
}
// `x` goes to `dtype`.
absl::Status Converted(Draft& draft);
// `x` has a scalar `min` and `max`.
absl::Status Bounded(Draft& draft);
// `condition` follows the density, and `a` and `b` have its shape.
absl::Status Chosen(Draft& draft);
// `x` has long rows, `queries` is one of that length, and `mask` follows the density if there is
// one.
absl::Status Searched(Draft& draft);
// `y` spans `axes` of `x`.
absl::Status Spanning(Draft& draft);
// `a` and `b` have size 3 on `axis`.
absl::Status Triples(Draft& draft);
// The first parameter lists vectors, and the size is that of their grid.
absl::Status GridVectors(Draft& draft);
// `x` holds bins below `minlength`, and `weights` is optional.
absl::Status Bins(Draft& draft);
// `index` points into `axis` of `x`.
absl::Status Gathered(Draft& draft);
// The same, with `src` and a shorter `x`.
absl::Status Scattered(Draft& draft);
// `partitions` holds an id for each slice of `data`.
absl::Status Partitioned(Draft& draft);
// `indices` shares out the rows of a result among the items of `data`.
absl::Status Dealt(Draft& draft);

// The first parameter is a sparse tensor...
absl::Status SparseUnary(Draft& draft);
absl::Status SparseUnsorted(Draft& draft);   // that is usually out of order,
absl::Status SparseReduced(Draft& draft);    // whose `axes` are usually the last,
absl::Status SparseResized(Draft& draft);    // that fits in `shape`,
absl::Status SparseThinRows(Draft& draft);   // with many empty rows, and a `default_value`,
absl::Status SparseDensified(Draft& draft);  // whose dense form has the size.
// A Mask, or a sparse tensor if the recipe names a sparse layout.
absl::Status MaskOrSparse(Draft& draft);

// `a` and `b` are sparse, of one shape.
absl::Status SparsePair(Draft& draft);
// The same, but `b` is dense if the recipe names that layout.
absl::Status SparseAndAny(Draft& draft);
// The first parameter lists sparse tensors of one shape.
absl::Status SparseList(Draft& draft);
// `ids` below `vocab_size` and `values` have the same coordinates.
absl::Status SparseIds(Draft& draft);
// Sparse `a` and dense `b` are factors.
absl::Status SparseByDense(Draft& draft);

}  // namespace make
}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_OPERANDS_MAKERS_H_
