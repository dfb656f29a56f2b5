#ifndef TENSORD_CLIENT_CLI_BENCH_REPORT_JSON_H_
#define TENSORD_CLIENT_CLI_BENCH_REPORT_JSON_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/cli/bench/report.h"

namespace tensord::cli::bench {

std::string ToJson(const Report& report);

// Leaves out the comparison. The indices of the result are in range.
absl::StatusOr<Report> FromJson(std::string_view text);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_REPORT_JSON_H_
