#ifndef TENSORD_CLIENT_CLI_BENCH_HTML_H_
#define TENSORD_CLIENT_CLI_BENCH_HTML_H_

#include <string>

#include "client/cli/bench/report.h"

namespace tensord::cli::bench {

// One page that needs no script and no other file.
std::string ToHtml(const Report& report);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_HTML_H_
