#ifndef TENSORD_CLIENT_CLI_FORMATS_ENTRIES_H_
#define TENSORD_CLIENT_CLI_FORMATS_ENTRIES_H_

#include <array>
#include <cstdint>
#include <span>

#include "kernels/core/sparse.h"

namespace tensord::cli {

// Calls `visit(entry, coordinates)` for each entry of a COO or CSR tensor, in stored order.
template <typename Visitor>
void ForEachEntry(const Sparse& sparse, const Visitor& visit) {
  const int64_t* keys = sparse.keys().data<int64_t>();
  const size_t rank = sparse.rank();
  int64_t row = 0;
  for (int64_t entry = 0; entry < sparse.nnz(); ++entry) {
    if (sparse.is_csr()) {
      while (sparse.row_offsets().data<int64_t>()[row + 1] <= entry) ++row;
      visit(entry, std::span<const int64_t>(std::array{row, keys[entry]}));
    } else {
      visit(entry, std::span(keys + entry * rank, rank));
    }
  }
}

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_FORMATS_ENTRIES_H_
