#include "server/store/handle.h"

#include <unistd.h>

#include <array>
#include <cstddef>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "codec/status.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

constexpr size_t kHandleBytes = 16;
constexpr std::string_view kFormat = "a handle is 32 lowercase hexadecimal digits";

bool IsHandle(std::string_view text) {
  return text.size() == 2 * kHandleBytes &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace

std::string RandomHandle() {
  // One system call serves sixteen handles.
  thread_local std::array<char, 256> entropy;
  thread_local size_t left = 0;
  if (left == 0) {
    PCHECK(getentropy(entropy.data(), entropy.size()) == 0);
    left = entropy.size();
  }
  left -= kHandleBytes;
  return absl::BytesToHexString({entropy.data() + left, kHandleBytes});
}

absl::Status CheckHandle(std::string_view handle) {
  if (IsHandle(handle)) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, kFormat, ", not ", Quoted(handle));
}

absl::Status UnknownHandle(std::string_view handle) {
  return Error(Reason::kUnknownHandle, "unknown handle ", Quoted(handle), "; ",
               IsHandle(handle) ? "it was released, its lease ran out, or it is not from this run "
                                  "of this server; store the tensor again"
                                : kFormat);
}

}  // namespace tensord
