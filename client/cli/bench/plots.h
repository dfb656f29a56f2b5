#ifndef TENSORD_CLIENT_CLI_BENCH_PLOTS_H_
#define TENSORD_CLIENT_CLI_BENCH_PLOTS_H_

// Which figures of a report go into which chart.

#include <vector>

#include "client/cli/bench/chart.h"
#include "client/cli/bench/report.h"

namespace tensord::cli::bench {

bool SweepsLoad(const Report& report);

// Of a sweep of loads, one for each case; or else one in which each case is a point.
std::vector<Chart> LatencyCharts(const Report& report);

// Time, and speed, for each op that ran at several sizes.
std::vector<Chart> SizeCharts(const Report& report);

// For each host, its ops' arithmetic under the roofline, and their traffic under the copy ceiling.
std::vector<Chart> RooflineCharts(const Report& report);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_PLOTS_H_
