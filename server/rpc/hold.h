#ifndef TENSORD_SERVER_RPC_HOLD_H_
#define TENSORD_SERVER_RPC_HOLD_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "kernels/core/buffer.h"
#include "server/schedule/admission.h"

namespace tensord {

// Tells the admission that a call has memory on one device, which others may therefore wait for.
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
    admission_->Adjust(*account_, pool_, bytes - std::exchange(bytes_, bytes));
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
    std::swap(pool_, other.pool_);
    std::swap(bytes_, other.bytes_);
    std::swap(charge_, other.charge_);
  }

  Admission* admission_ = nullptr;
  Admission::Account* account_ = nullptr;
  size_t pool_ = 0;
  int64_t bytes_ = 0;
  // From Call::Charge.
  std::shared_ptr<Buffer> charge_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_HOLD_H_
