#ifndef TENSORD_CLIENT_CLI_BENCH_TABLES_H_
#define TENSORD_CLIENT_CLI_BENCH_TABLES_H_

// A report as tables, for the terminal and for the page.

#include <string>
#include <vector>

#include "client/cli/bench/report.h"

namespace tensord::cli::bench {

struct Table {
  struct Column {
    std::string name;
    bool numeric = false;
    std::vector<std::string> cells;
  };

  std::string title;
  // None is all blank, and all are equally long.
  std::vector<Column> columns;
};

// Those that have rows, of: on the device, round trip, and the comparison.
std::vector<Table> Tables(const Report& report);

// Such as "copy 20.1 GB/s, float32 FMA 205 GFLOP/s"; empty if they were not measured.
std::string DescribeCeilings(const Report& report, int64_t host);

std::string ToText(const Report& report);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_TABLES_H_
