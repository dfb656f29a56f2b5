#ifndef TENSORD_CLIENT_CLI_BENCH_SWEEP_H_
#define TENSORD_CLIENT_CLI_BENCH_SWEEP_H_

// Numbers, sweeps and shapes on the command line.

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tensord::cli::bench {

struct Bounds {
  double least = 0;
  double most = 0;
  bool whole = false;
};

// Such as 0.5, 1e6, 2^20 or 64K, where K, M and G are powers of 1024.
absl::StatusOr<double> ParseAmount(std::string_view text, const Bounds& bounds);

// Amounts and ranges, with commas between. A range is FROM:TO, which multiplies by `factor`,
// FROM:TO:xFACTOR or FROM:TO:STEP, and always ends with TO.
absl::StatusOr<std::vector<double>> ParseSweep(std::string_view text, const Bounds& bounds,
                                               double factor);

// "8x64", "8,64" or "[8,64]"; "[]" has rank 0.
absl::StatusOr<std::vector<int64_t>> ParseShape(std::string_view text);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_SWEEP_H_
