#ifndef TENSORD_SERVER_SCHEDULE_TICKER_H_
#define TENSORD_SERVER_SCHEDULE_TICKER_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace tensord {

// A thread that runs one function when it is woken, and again after the pause that the function
// asks for, if any.
class Ticker {
 public:
  using Pause = std::optional<std::chrono::steady_clock::duration>;

  Ticker(const char* name, std::function<Pause()> tick);
  ~Ticker();

  // A tick will start after this call. Cheap, and safe under any lock.
  void Wake();

 private:
  void Run(const char* name);

  const std::function<Pause()> tick_;
  std::atomic<bool> woken_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_TICKER_H_
