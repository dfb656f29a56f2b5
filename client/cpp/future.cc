#include "client/cpp/future.h"

#include "client/cpp/internal/channel.h"
#include "client/cpp/internal/promise.h"

namespace tensord::inline client {
namespace {

absl::Status AlreadyTaken() {
  return absl::FailedPreconditionError("the Future has already handed over its result");
}

}  // namespace

void Promise::Fulfil(absl::StatusOr<CallResult> result) {
  std::unique_lock lock(mutex_);
  if (callback_) {
    lock.unlock();
    std::exchange(callback_, nullptr)(std::move(result));
  } else {
    result_ = std::move(result);
    done_.Notify();
  }
}

FutureBase& FutureBase::operator=(FutureBase&& other) noexcept {
  if (this != &other) {
    Abandon();
    promise_ = std::move(other.promise_);
  }
  return *this;
}

bool FutureBase::WaitFor(absl::Duration timeout) const {
  return promise_ == nullptr || promise_->done_.WaitForNotificationWithTimeout(timeout);
}

void FutureBase::Cancel() const {
  if (promise_ != nullptr) promise_->Cancel();
}

absl::StatusOr<CallResult> FutureBase::Take() {
  if (promise_ == nullptr) return AlreadyTaken();
  const std::shared_ptr<Promise> promise = std::move(promise_);
  promise->done_.WaitForNotification();
  return std::move(promise->result_);
}

void FutureBase::Forward(std::function<void(absl::StatusOr<CallResult>)> callback) {
  if (promise_ != nullptr) {
    const std::shared_ptr<Promise> promise = promise_;
    const std::scoped_lock lock(promise->mutex_);
    if (!promise->done_.HasBeenNotified()) {
      promise->callback_ = std::move(callback);
      promise_ = nullptr;
      return;
    }
  }
  callback(Take());
}

void FutureBase::Abandon() {
  if (promise_ == nullptr) return;
  promise_->Cancel();
  // The completion thread cannot wait for itself. Calls that end there have copied what they
  // borrow.
  if (promise_->has_own_thread_ || !OnCompletionThread()) Take().IgnoreError();
}

}  // namespace tensord::inline client
