#ifndef TENSORD_CLIENT_CLI_FORMATS_MATRIX_MARKET_H_
#define TENSORD_CLIENT_CLI_FORMATS_MATRIX_MARKET_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "client/cli/files.h"
#include "client/cpp/value.h"

namespace tensord::cli {

// A coordinate file gives a COO matrix and an array file a dense one, with the omitted triangle
// filled in. Real and pattern entries are float64, integers int64, and complex ones complex128.
absl::StatusOr<Value> ReadMatrixMarket(std::string_view text);

// A dense or sparse matrix, or a vector as one column.
void WriteMatrixMarket(const Value& matrix, Sink& sink);

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_FORMATS_MATRIX_MARKET_H_
