#include "server/store/quota.h"

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"

namespace tensord {

absl::Status Quota::Share::CheckRoom(int64_t bytes) const {
  const int64_t limit = quota_->limit();
  if (limit == kNone || bytes == 0) return absl::OkStatus();
  const int64_t needed = SaturatingAdd(bytes_, bytes);
  if (needed > limit) {
    return Error(Reason::kTooLarge, "needs ", FormatBytes(needed), ", over the tenant's quota of ",
                 FormatBytes(limit));
  }
  const int64_t resident = quota_->resident();
  if (needed <= limit - resident) return absl::OkStatus();
  return Error(Reason::kMemoryFull, "needs ", FormatBytes(needed), ", but resident tensors take ",
               FormatBytes(resident), " of the tenant's quota of ", FormatBytes(limit),
               "; release some");
}

absl::Status Quota::Share::Take(int64_t bytes) {
  ABSL_RETURN_IF_ERROR(CheckRoom(bytes));
  Adjust(bytes);
  const int64_t limit = quota_->limit();
  if (limit == kNone || bytes == 0 || quota_->in_calls_ <= limit - quota_->resident()) {
    return absl::OkStatus();
  }
  Adjust(-bytes);
  return Error(Reason::kBusy, "needs ", FormatBytes(bytes),
               ", but the tenant's other calls take the rest of its quota of ", FormatBytes(limit),
               "; retry");
}

void Quota::Share::Adjust(int64_t bytes) {
  bytes_ = SaturatingAdd(bytes_, bytes);
  quota_->in_calls_ += bytes;
}

std::shared_ptr<const void> Quota::CountResident(int64_t bytes) {
  resident_ += bytes;
  return {this, [bytes](Quota* quota) { quota->resident_ -= bytes; }};
}

}  // namespace tensord
