#ifndef TENSORD_CODEC_SPINNER_H_
#define TENSORD_CODEC_SPINNER_H_

#include <algorithm>
#include <chrono>

namespace tensord {

// Polls briefly for the next call, or for an answer, before a thread sleeps. Waking a core, and
// running on its cold caches, takes several times as long as a small op. When polling finds nothing
// it is tried ever more rarely, so peers that are far away or slow cost almost no CPU. Not
// thread-safe.
class Spinner {
 public:
  explicit Spinner(std::chrono::microseconds window) : window_(window) {}

  // Returns whether `poll` succeeded within the window.
  template <typename Poll>
  bool Spin(const Poll& poll) {
    using Clock = std::chrono::steady_clock;
    if (window_.count() == 0) return false;
    if (skips_left_ > 0) {
      --skips_left_;
      return false;
    }
    // What is there already says nothing about whether waiting pays.
    if (poll()) return true;
    for (const Clock::time_point end = Clock::now() + window_; Clock::now() < end;) {
      if (!poll()) continue;
      skips_ /= 2;
      return true;
    }
    skips_left_ = skips_;
    skips_ = std::min(2 * skips_ + 1, kMostSkips);
    return false;
  }

 private:
  static constexpr int kMostSkips = 127;

  const std::chrono::microseconds window_;
  int skips_ = 0;
  int skips_left_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_CODEC_SPINNER_H_
