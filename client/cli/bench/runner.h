#ifndef TENSORD_CLIENT_CLI_BENCH_RUNNER_H_
#define TENSORD_CLIENT_CLI_BENCH_RUNNER_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "client/cli/bench/report.h"
#include "client/cli/bench/settings.h"
#include "client/cli/bench/workload.h"
#include "client/cpp/connection.h"

namespace tensord::cli::bench {

// Measures what the settings ask for. Destroying it waits for its last releases.
class Runner {
 public:
  // `given` holds the values of the op's own flags. Of `options`, it reads `timeout` and `stop`.
  // `show` gets a line that says what is being measured.
  Runner(const Settings& settings, Arguments given, const CallOptions& options,
         std::function<void(std::string_view)> show);

  // Fills in the report's hosts and settings. Fails unless every device answers.
  absl::Status Connect(Report& report);

  // Adds the cases of these ops; one that fails holds its error. Returns the first error.
  absl::Status Run(const std::vector<const OpSchema*>& ops, Report& report);

  // Measures a case of the report once more.
  Case Repeat(const Report& report, int64_t case_index);

 private:
  struct Server {
    Connection connection;
    Host host;
    // Once it cannot be reached, its other cases fail at once.
    absl::Status lost;
  };

  absl::Status AddServer(const Connection& connection, const std::string& device);
  std::vector<Variant> Variants() const;
  std::vector<LoadLevel> Levels() const;

  absl::Status Measure(Case& result, const std::string& heading);
  absl::Status TryToMeasure(Case& result, const std::string& heading);
  absl::Status AddLoad(Workload& workload, const LoadLevel& level, const std::string& heading,
                       Case& result);

  const Settings& settings_;
  const Arguments given_;
  const std::function<void(std::string_view)> show_;
  // Of one request of a load; infinite if the user set none.
  const absl::Duration request_timeout_;
  // Of every other call.
  CallOptions options_;
  std::vector<Server> servers_;
  Report::Settings times_;
};

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_RUNNER_H_
