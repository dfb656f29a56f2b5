#ifndef TENSORD_CLIENT_CPP_INTERNAL_PROMISE_H_
#define TENSORD_CLIENT_CPP_INTERNAL_PROMISE_H_

#include <atomic>
#include <functional>
#include <mutex>
#include <stop_token>

#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "client/cpp/schema.h"

namespace tensord::inline client {

// What a Future shares with its running call.
class Promise {
 public:
  // Called once, after the call has let go of its operands and its session.
  void Fulfil(absl::StatusOr<CallResult> result);

  std::stop_token stop_token() const { return stop_.get_token(); }
  void Cancel() { stop_.request_stop(); }

  // Says that the call will end without the help of the shared completion thread.
  void MarkOwnThread() { has_own_thread_ = true; }

 private:
  friend class FutureBase;

  std::stop_source stop_;
  std::atomic<bool> has_own_thread_ = false;
  std::mutex mutex_;
  absl::Notification done_;
  absl::StatusOr<CallResult> result_;
  std::function<void(absl::StatusOr<CallResult>)> callback_;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_INTERNAL_PROMISE_H_
