#ifndef TENSORD_SERVER_STORE_QUOTA_H_
#define TENSORD_SERVER_STORE_QUOTA_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "kernels/core/shape.h"

namespace tensord {

// What one tenant's resident tensors and calls take, on all devices together. Thread-safe.
class Quota {
 public:
  static constexpr int64_t kNone = kMaxInt64;

  // What one call takes. Not thread-safe.
  class Share {
   public:
    explicit Share(Quota& quota) : quota_(&quota) {}

    // Fails if the bytes would not fit even without the tenant's other calls.
    absl::Status CheckRoom(int64_t bytes) const;
    // Does not wait for those calls, since they may be waiting for this one's tensors.
    absl::Status Take(int64_t bytes);
    void Adjust(int64_t bytes);

   private:
    Quota* quota_;
    int64_t bytes_ = 0;
  };

  int64_t limit() const { return limit_; }
  void set_limit(int64_t bytes) { limit_ = bytes; }

  int64_t resident() const { return resident_; }
  // Counts until the last copy of the result is gone, so a tensor that is released while a download
  // holds it still counts.
  std::shared_ptr<const void> CountResident(int64_t bytes);

 private:
  std::atomic<int64_t> limit_ = kNone;
  std::atomic<int64_t> resident_ = 0;
  std::atomic<int64_t> in_calls_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_STORE_QUOTA_H_
