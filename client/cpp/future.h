#ifndef TENSORD_CLIENT_CPP_FUTURE_H_
#define TENSORD_CLIENT_CPP_FUTURE_H_

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/schema.h"

namespace tensord::inline client {

class Promise;

// The part of Future that is the same for every result type.
class FutureBase {
 public:
  explicit FutureBase(std::shared_ptr<Promise> promise) : promise_(std::move(promise)) {}
  FutureBase(FutureBase&&) noexcept = default;
  FutureBase& operator=(FutureBase&& other) noexcept;
  ~FutureBase() { Abandon(); }

  // Whether the call has ended, after waiting at most `timeout` for that.
  bool WaitFor(absl::Duration timeout) const;
  bool ready() const { return WaitFor(absl::ZeroDuration()); }

  // Asks the call to stop. It ends with CANCELLED, unless it was about to end anyway.
  void Cancel() const;

 protected:
  absl::StatusOr<CallResult> Take();
  void Forward(std::function<void(absl::StatusOr<CallResult>)> callback);

 private:
  void Abandon();

  std::shared_ptr<Promise> promise_;
};

// The part of a call's result that a method returns as T.
template <typename T>
absl::StatusOr<T> Unpack(absl::StatusOr<CallResult> result) {
  if (!result.ok()) return std::move(result).status();
  if constexpr (std::is_same_v<T, CallResult>) {
    return result;
  } else if constexpr (std::is_same_v<T, std::vector<Value>>) {
    return std::move(result->outputs);
  } else if constexpr (std::is_same_v<T, Resident>) {
    return *result->outputs.front().resident();
  } else {
    return std::move(result->outputs.front());
  }
}

// A call in flight. Dropping it cancels the call, and waits until borrowed operands are free.
template <typename T>
class [[nodiscard]] Future : public FutureBase {
 public:
  explicit Future(FutureBase base) : FutureBase(std::move(base)) {}

  // Waits for the result and hands it over, once.
  absl::StatusOr<T> Get() { return Unpack<T>(Take()); }

  // Instead of Get: lets the call run on, and hands the result to `callback`. That runs at once if
  // the call has ended, else on a thread that calls share, so it must not wait for another Future.
  void OnDone(std::function<void(absl::StatusOr<T>)> callback) {
    Forward([callback = std::move(callback)](absl::StatusOr<CallResult> result) {
      callback(Unpack<T>(std::move(result)));
    });
  }
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_FUTURE_H_
