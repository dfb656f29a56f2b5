#include "server/schedule/workload.h"

#include <string>

#include "kernels/core/error.h"

namespace tensord {

absl::Status ExplainShortage(const Shortage& shortage) {
  const std::string need =
      absl::StrCat("needs at least ", FormatBytes(shortage.needed), " of memory");
  const std::string limit = FormatBytes(shortage.limit);
  if (shortage.needed > shortage.limit || (shortage.alone && shortage.resident == 0)) {
    return Error(Reason::kTooLarge, need, ", and with its scratch can never fit the limit of ",
                 limit, "; use smaller tensors, or raise the server's --memory-limit");
  }
  if (shortage.alone || shortage.needed > shortage.limit - shortage.resident) {
    return Error(Reason::kMemoryFull, need, ", but resident tensors hold ",
                 FormatBytes(shortage.resident), " of the limit of ", limit,
                 "; release some, or raise the server's --memory-limit");
  }
  return Error(Reason::kBusy, "the server is busy: the call ", need,
               ", which running calls are using; retry");
}

}  // namespace tensord
