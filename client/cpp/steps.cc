#include "tensord/steps.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "absl/strings/numbers.h"
#include "client/cpp/internal/messages.h"

namespace tensord::inline client {
namespace {

int64_t CountResults(const OpSchema& op, const Arguments& arguments) {
  // The server refuses more.
  constexpr int64_t kMostResults = 65537;
  int64_t count = 0;
  if (absl::SimpleAtoi(op.result_count, &count)) return count;
  const auto given = std::ranges::find(arguments, op.result_count, &Argument::name);
  if (given == arguments.end()) return 0;
  if (const auto* list = std::get_if<std::vector<Value>>(&given->value)) return std::ssize(*list);
  const auto* number = std::get_if<int64_t>(&given->value);
  return number == nullptr ? 0 : std::clamp<int64_t>(*number, 0, kMostResults);
}

}  // namespace

Steps::Steps()
    : id_([] {
        static std::atomic<uint64_t> made = 0;
        return ++made;
      }()) {}

std::vector<Value> Steps::Call(std::string_view op, Arguments arguments,
                               const CallOptions& options) {
  const absl::StatusOr<const OpSchema*> schema = FindOp(op);
  status_.Update(schema.status());
  return schema.ok() ? Record(**schema, std::move(arguments), options) : std::vector<Value>(1);
}

std::vector<Value> Steps::Record(const OpSchema& op, Arguments arguments,
                                 const CallOptions& options) {
  status_.Update(CheckArguments(op, arguments));
  const int64_t count = CountResults(op, arguments);
  if (status_.ok()) {
    absl::StatusOr<std::vector<Value>> results = AddStep(op, std::move(arguments), options, count);
    if (results.ok()) return *std::move(results);
    status_ = results.status();
  }
  // So that the caller can go on as far as the error.
  return std::vector<Value>(count);
}

Value Steps::RecordOne(const OpSchema& op, Arguments arguments, const CallOptions& options) {
  return std::move(Record(op, std::move(arguments), options).front());
}

}  // namespace tensord::inline client
