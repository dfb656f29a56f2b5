#ifndef TENSORD_CLIENT_CLI_BENCH_COMPARE_H_
#define TENSORD_CLIENT_CLI_BENCH_COMPARE_H_

#include <cstdint>
#include <vector>

#include "client/cli/bench/report.h"

namespace tensord::cli::bench {

// Sets each figure of `now` beside the same figure of `old`, if that has it. A figure is worse when
// it has lost more than `threshold` and both runs' spread together.
Comparison Compare(const Report& old, const Report& now, double threshold);

// The cases with a figure that is worse, or unclear.
std::vector<int64_t> SuspectCases(const Comparison& comparison);

// Replaces each suspect measurement of a case by that of `again`, where that is better.
void KeepBetter(const Comparison& comparison, int64_t case_index, const Case& again, Case& first);

int64_t CountVerdicts(const Comparison& comparison, std::string_view verdict);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_COMPARE_H_
