#include "server/store/handle.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "codec/status.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

constexpr size_t kHandleBytes = 16;
constexpr std::string_view kFormat = "a handle is 32 lowercase hexadecimal digits";

constexpr size_t kPrefixDigits = 28;
constexpr size_t kMostNumbered = 0x10000;

bool IsHex(std::string_view text, size_t digits) {
  const auto is_digit = [](char c) { return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f'); };
  return text.size() == digits && std::ranges::count_if(text, is_digit) == std::ssize(text);
}

bool IsHandle(std::string_view text) { return IsHex(text, 2 * kHandleBytes); }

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

absl::Status CheckHandlePrefix(std::string_view prefix) {
  if (IsHex(prefix, kPrefixDigits)) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "a handle prefix is ", kPrefixDigits,
               " lowercase hexadecimal digits, not ", Quoted(prefix));
}

absl::StatusOr<std::vector<std::string>> NumberedHandles(std::string_view prefix, size_t count) {
  if (count > kMostNumbered) {
    return Error(Reason::kInvalidArgument, "a handle prefix names at most ", kMostNumbered,
                 " results, not ", count, "; ask for fewer");
  }
  std::vector<std::string> handles;
  handles.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    handles.push_back(absl::StrCat(prefix, absl::Hex(i, absl::kZeroPad4)));
  }
  return handles;
}

absl::Status HandleInUse(std::string_view handle) {
  return Error(Reason::kHandleInUse, "handle ", handle,
               " is in use; choose another, release it, or overwrite it with out");
}

absl::Status UnknownHandle(std::string_view handle) {
  return Error(Reason::kUnknownHandle, "unknown handle ", Quoted(handle), "; ",
               IsHandle(handle) ? "it was released, its lease ran out, or it is not from this run "
                                  "of this server; store the tensor again"
                                : kFormat);
}

}  // namespace tensord
