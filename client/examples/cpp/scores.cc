// Keeps a table of vectors on the server and scores queries against it.
// Usage: scores [ADDRESS]

#include <iostream>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "tensord/client.h"

namespace {

absl::Status Print(std::string_view label, const tensord::Value& scores) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<float> numbers, scores.ToVector<float>());
  std::cout << label << ": " << absl::StrJoin(numbers, " ") << "\n";
  return absl::OkStatus();
}

absl::Status Run(std::string_view address) {
  ABSL_ASSIGN_OR_RETURN(const tensord::Client client, tensord::Client::Connect(address));

  // The table stays on the server until `table` is dropped.
  const std::vector<float> rows = {1, 0, 0, 1, 1, 1};
  ABSL_ASSIGN_OR_RETURN(const tensord::Dense matrix, tensord::Borrow(rows, {3, 2}));
  ABSL_ASSIGN_OR_RETURN(const tensord::Resident table, client.Put(matrix));

  // A resident operand gives a resident result, unless `keep` says otherwise.
  ABSL_ASSIGN_OR_RETURN(const tensord::Value first,
                        client.Mv(table, std::vector<float>{2, 3}, {.keep = false}));
  ABSL_RETURN_IF_ERROR(Print("first", first));

  // Doubles the table in place, then scores again while this thread is free.
  ABSL_RETURN_IF_ERROR(client.BroadcastMul(table, 2, {}, {.out = {{table}}}).status());
  tensord::Future<tensord::Value> pending =
      client.MvAsync(table, std::vector<float>{2, 3}, {.keep = false, .timeout = absl::Minutes(1)});
  ABSL_ASSIGN_OR_RETURN(const tensord::Value second, pending.Get());
  return Print("second", second);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run(argc > 1 ? argv[1] : "");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
