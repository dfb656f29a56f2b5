#include "client/cpp/schema.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "codec/status.h"
#include "kernels/core/error.h"

namespace tensord::inline client {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

absl::StatusOr<const OpSchema*> FindOp(std::string_view name) {
  for (const OpSchema& op : AllOps()) {
    if (name == op.snake_name || name == op.name) return &op;
  }
  const std::string lower = absl::AsciiStrToLower(name);
  const auto distance = [&](const OpSchema& op) { return EditDistance(lower, op.snake_name); };
  const OpSchema& nearest = *std::ranges::min_element(AllOps(), {}, distance);
  const bool is_near = distance(nearest) <= std::max<size_t>(name.size() / 3, 2);
  return Error(Reason::kInvalidArgument, "there is no op ", Quoted(name),
               is_near ? absl::StrCat("; did you mean ", nearest.snake_name, "?") : "");
}

}  // namespace tensord::inline client
