#include "kernels/core/error.h"

#include <array>

#include "absl/strings/cord.h"
#include "absl/strings/str_format.h"

namespace tensord {
namespace {

constexpr std::string_view kReasonPayload = "tensord/reason";

struct ReasonRow {
  std::string_view name;
  absl::StatusCode code;
};

// In the order of Reason.
constexpr auto kReasons = std::to_array<ReasonRow>({
    {"INVALID_ARGUMENT", absl::StatusCode::kInvalidArgument},
    {"MALFORMED_TENSOR", absl::StatusCode::kInvalidArgument},
    {"SHAPE_MISMATCH", absl::StatusCode::kInvalidArgument},
    {"UNSUPPORTED_DTYPE", absl::StatusCode::kInvalidArgument},
    {"INDEX_OUT_OF_RANGE", absl::StatusCode::kInvalidArgument},
    {"UNKNOWN_HANDLE", absl::StatusCode::kNotFound},
    {"UNKNOWN_PROGRAM", absl::StatusCode::kNotFound},
    {"HANDLE_IN_USE", absl::StatusCode::kAlreadyExists},
    {"VERSION_MISMATCH", absl::StatusCode::kAborted},
    {"NO_SUCH_DEVICE", absl::StatusCode::kFailedPrecondition},
    {"DEVICE_LOST", absl::StatusCode::kFailedPrecondition},
    {"DEVICE_ERROR", absl::StatusCode::kInternal},
    {"TOO_LARGE", absl::StatusCode::kResourceExhausted},
    {"MEMORY_FULL", absl::StatusCode::kResourceExhausted},
    {"RESULT_NOT_INLINE", absl::StatusCode::kResourceExhausted},
    {"REGISTRY_FULL", absl::StatusCode::kResourceExhausted},
    {"BAD_TOKEN", absl::StatusCode::kUnauthenticated},
    {"READ_ONLY", absl::StatusCode::kPermissionDenied},
    {"BUSY", absl::StatusCode::kUnavailable},
    {"CANCELLED", absl::StatusCode::kCancelled},
});
static_assert(kReasons.size() == static_cast<size_t>(Reason::kCancelled) + 1);

}  // namespace

std::string_view ReasonName(Reason reason) { return kReasons[static_cast<size_t>(reason)].name; }

absl::Status MakeError(Reason reason, std::string_view message) {
  absl::Status status(kReasons[static_cast<size_t>(reason)].code, message);
  SetReason(status, ReasonName(reason));
  return status;
}

absl::Status CallCancelled() { return Error(Reason::kCancelled, "the call was cancelled"); }

std::string ReasonOf(const absl::Status& status) {
  return std::string(status.GetPayload(kReasonPayload).value_or(absl::Cord()));
}

void SetReason(absl::Status& status, std::string_view name) {
  status.SetPayload(kReasonPayload, absl::Cord(name));
}

absl::Status WithContext(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  absl::Status result(status.code(), absl::StrCat(context, ": ", status.message()));
  status.ForEachPayload(
      [&](std::string_view key, const absl::Cord& payload) { result.SetPayload(key, payload); });
  return result;
}

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return absl::StrFormat("%.4g %s", amount, kUnits[unit]);
}

}  // namespace tensord
