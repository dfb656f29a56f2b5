#ifndef TENSORD_CLIENT_CLI_BENCH_WORKLOAD_H_
#define TENSORD_CLIENT_CLI_BENCH_WORKLOAD_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cli/bench/load.h"
#include "client/cli/bench/report.h"
#include "client/cpp/benchmark.h"
#include "client/cpp/connection.h"

namespace tensord::cli::bench {

// Whether `given` leaves any of the op's operands to be made.
bool LacksOperands(const OpSchema& op, const Arguments& given);

// One call of an op, ready to be repeated on one device. Dropping it releases what it stored.
class Workload {
 public:
  // The server makes the operands that `recipe.arguments` lacks. `options` are for every call.
  static absl::StatusOr<Workload> Create(const Connection& server, const OpSchema& op,
                                         OperandRecipe recipe, const CallOptions& options);

  absl::StatusOr<BenchmarkResult> TimeOnDevice(const BenchmarkLimits& limits) const;

  // Downloads the operands, which a load with inline operands needs, and makes one such call. Fails
  // with DEADLINE_EXCEEDED if that takes longer than `patience`.
  absl::Status PrepareInline(absl::Duration patience);

  // Fails only if no request is answered.
  absl::StatusOr<LoadResult> Load(const LoadPlan& plan, absl::Duration request_timeout) const;

 private:
  Workload(const Connection& server, const OpSchema& op, CallOptions options)
      : server_(server), op_(&op), options_(std::move(options)) {}

  Connection server_;
  const OpSchema* op_;
  CallOptions options_;
  Arguments resident_;
  // Until PrepareInline, only the user's own operands are on this side.
  Arguments inline_;
};

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_WORKLOAD_H_
