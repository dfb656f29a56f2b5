#ifndef TENSORD_SERVER_RPC_TASK_H_
#define TENSORD_SERVER_RPC_TASK_H_

// Each call is a coroutine, so that it reads from top to bottom yet holds no thread while it waits.
// It may continue on another thread after any co_await.

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include "absl/status/status.h"

namespace tensord {

// A coroutine that starts when it is awaited, and gives an absl::Status or absl::StatusOr.
template <typename Result = absl::Status>
class [[nodiscard]] Task {
 public:
  struct promise_type {
    struct ResumeCaller : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void return_value(Result value) { result = std::move(value); }
    void unhandled_exception() {
      try {
        throw;
      } catch (const std::exception& exception) {
        result = absl::InternalError(exception.what());
      }
    }

    std::coroutine_handle<> caller;
    std::optional<Result> result;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  bool await_ready() const { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
    handle_.promise().caller = caller;
    return handle_;
  }
  Result await_resume() { return *std::move(handle_.promise().result); }

 private:
  using Handle = std::coroutine_handle<promise_type>;

  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

// A coroutine that starts at once, and frees itself at its end.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

// `co_await Suspend(start)` calls start(handle), which returns true if it has arranged for the
// handle to be resumed. That may happen at once on another thread, so after arranging it `start`
// must touch nothing of the coroutine's, its own captures included.
template <typename Start>
struct Suspend : std::suspend_always {
  explicit Suspend(Start start) : start(std::move(start)) {}
  bool await_suspend(std::coroutine_handle<> handle) { return start(handle); }

  Start start;
};

}  // namespace tensord

// The coroutine forms of Abseil's macros.
#define CO_RETURN_IF_ERROR(expression) \
  if (absl::Status co_status = (expression); !co_status.ok()) co_return co_status

#define CO_ASSIGN_OR_RETURN(target, expression) CO_ASSIGN_AT_LINE(__LINE__, target, expression)
#define CO_ASSIGN_AT_LINE(line, target, expression) CO_ASSIGN_THROUGH(line, target, expression)
#define CO_ASSIGN_THROUGH(line, target, expression)              \
  auto co_value_##line = (expression);                           \
  if (!co_value_##line.ok()) co_return co_value_##line.status(); \
  target = *std::move(co_value_##line)

#endif  // TENSORD_SERVER_RPC_TASK_H_
