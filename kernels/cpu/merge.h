#ifndef TENSORD_KERNELS_CPU_MERGE_H_
#define TENSORD_KERNELS_CPU_MERGE_H_

// The single-threaded pieces that a Union is cut into.

#include <cstddef>
#include <cstdint>

#include "kernels/core/primitives.h"

namespace tensord::cpu {

// The most entries and rows in a piece, so that its scratch stays in the second-level cache.
inline constexpr int64_t kMergedPiece = 8192;

// A place to cut both tensors, such that equal coordinates fall on one side. For CSR, `row` rows
// end before it.
struct Cut {
  bool operator==(const Cut&) const = default;

  int64_t a = 0;
  int64_t b = 0;
  int64_t row = 0;
};

// A piece's merged keys, and the values of each side lined up with them.
struct Merged {
  int64_t* keys;
  std::byte* a;
  std::byte* b;
};

// Returns the piece's number of entries. For CSR it also writes where each row ends, counted from
// the start of the piece, which has whole rows or else part of one. `packed` is scratch for two
// words for each entry, and two more.
int64_t MergePiece(const primitive::Union& p, const Cut& from, const Cut& to, const Merged& merged,
                   uint64_t* packed);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_MERGE_H_
