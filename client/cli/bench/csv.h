#ifndef TENSORD_CLIENT_CLI_BENCH_CSV_H_
#define TENSORD_CLIENT_CLI_BENCH_CSV_H_

#include <string>

#include "client/cli/bench/report.h"

namespace tensord::cli::bench {

// One row for each load, or for a case without any. Each row stands alone, with its case, hardware,
// build and settings, so that rows of several runs can be joined.
std::string ToCsv(const Report& report);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_CSV_H_
