#ifndef TENSORD_CLIENT_CLI_BENCH_REMARKS_H_
#define TENSORD_CLIENT_CLI_BENCH_REMARKS_H_

#include <string>
#include <vector>

#include "client/cli/bench/report.h"

namespace tensord::cli::bench {

// Words such as "unstable", which Remarks explains.
std::vector<std::string> MarksOf(const BenchmarkResult& device);
std::vector<std::string> MarksOf(const LoadResult& load);

// Sentences: where the time goes, what each mark means, what failed, and how the comparison ended.
std::vector<std::string> Remarks(const Report& report);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_REMARKS_H_
