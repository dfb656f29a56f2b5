#ifndef TENSORD_SERVER_RPC_HOLD_H_
#define TENSORD_SERVER_RPC_HOLD_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "kernels/core/buffer.h"
#include "server/schedule/admission.h"
#include "server/store/quota.h"

namespace tensord {

// Tells the admission and the tenant's quota that a call has memory on one device.
// Call::Reserve makes one. Let it outlive the buffers that it stands for, but not the call.
class Hold {
 public:
  Hold() = default;
  Hold(Hold&& other) noexcept { Swap(other); }
  Hold& operator=(Hold other) noexcept {
    Swap(other);
    return *this;
  }
  ~Hold() {
    charge_ = nullptr;
    Resize(0);
  }

  int64_t bytes() const { return bytes_; }

  // For memory that was freed, or taken over from another Hold. An empty Hold stays empty.
  void Resize(int64_t bytes) {
    if (admission_ == nullptr || bytes == bytes_) return;
    const int64_t change = bytes - std::exchange(bytes_, bytes);
    share_->Adjust(change);
    admission_->Adjust(*account_, pool_, change);
  }

  // Both are on the same device, and `other` is not from Call::Charge.
  void Absorb(Hold other) {
    if (admission_ == nullptr) {
      Swap(other);
    } else {
      bytes_ += std::exchange(other.bytes_, 0);
    }
  }

 private:
  friend class Call;

  void Swap(Hold& other) noexcept {
    std::swap(admission_, other.admission_);
    std::swap(account_, other.account_);
    std::swap(share_, other.share_);
    std::swap(pool_, other.pool_);
    std::swap(bytes_, other.bytes_);
    std::swap(charge_, other.charge_);
  }

  Admission* admission_ = nullptr;
  Admission::Account* account_ = nullptr;
  Quota::Share* share_ = nullptr;
  size_t pool_ = 0;
  int64_t bytes_ = 0;
  // From Call::Charge.
  std::shared_ptr<Buffer> charge_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_HOLD_H_
