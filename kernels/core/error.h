#ifndef TENSORD_KERNELS_CORE_ERROR_H_
#define TENSORD_KERNELS_CORE_ERROR_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace tensord {

// Why a call failed. Each reason has one status code, and a name that callers may rely on.
enum class Reason : uint8_t {
  kInvalidArgument,   // INVALID_ARGUMENT: a parameter that no other reason covers.
  kMalformedTensor,   // INVALID_ARGUMENT: an operand contradicts itself.
  kShapeMismatch,     // INVALID_ARGUMENT
  kUnsupportedDtype,  // INVALID_ARGUMENT
  kIndexOutOfRange,   // INVALID_ARGUMENT
  kUnknownHandle,     // NOT_FOUND
  kUnknownProgram,    // NOT_FOUND
  kHandleInUse,       // ALREADY_EXISTS
  kVersionMismatch,   // ABORTED
  kNoSuchDevice,      // FAILED_PRECONDITION
  kDeviceLost,        // FAILED_PRECONDITION: it has failed, and its tensors are gone.
  kDeviceError,       // INTERNAL: it failed this call alone.
  kTooLarge,          // RESOURCE_EXHAUSTED: can never fit.
  kMemoryFull,        // RESOURCE_EXHAUSTED: fits once something else is freed.
  kResultNotInline,   // RESOURCE_EXHAUSTED: over max_inline_bytes.
  kRegistryFull,      // RESOURCE_EXHAUSTED: of programs.
  kBadToken,          // UNAUTHENTICATED
  kReadOnly,          // PERMISSION_DENIED
  kBusy,              // UNAVAILABLE: retry.
  kCancelled,         // CANCELLED
};

// The stable name, such as "SHAPE_MISMATCH".
std::string_view ReasonName(Reason reason);

absl::Status MakeError(Reason reason, std::string_view message);

template <typename... Parts>
absl::Status Error(Reason reason, const Parts&... parts) {
  return MakeError(reason, absl::StrCat(parts...));
}

absl::Status CallCancelled();

// The name of the status's reason; empty when it has none.
std::string ReasonOf(const absl::Status& status);
void SetReason(absl::Status& status, std::string_view name);

inline bool HasReason(const absl::Status& status, Reason reason) {
  return ReasonOf(status) == ReasonName(reason);
}

// Puts "context: " before the message of an error, keeping its code and reason.
absl::Status WithContext(std::string_view context, const absl::Status& status);

// Such as "512 B" or "1.5 GiB".
std::string FormatBytes(int64_t bytes);

}  // namespace tensord

#endif  // TENSORD_KERNELS_CORE_ERROR_H_
