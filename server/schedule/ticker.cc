#include "server/schedule/ticker.h"

#include <pthread.h>

#include <utility>

namespace tensord {

Ticker::Ticker(const char* name, std::function<Pause()> tick)
    : tick_(std::move(tick)), thread_(&Ticker::Run, this, name) {}

Ticker::~Ticker() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Ticker::Wake() {
  if (woken_.exchange(true)) return;
  const std::scoped_lock lock(mutex_);
  wake_.notify_one();
}

void Ticker::Run(const char* name) {
  pthread_setname_np(pthread_self(), name);
  const auto needed = [&] { return stopping_ || woken_; };
  for (Pause pause;; pause = tick_()) {
    std::unique_lock lock(mutex_);
    if (pause) {
      wake_.wait_for(lock, *pause, needed);
    } else {
      wake_.wait(lock, needed);
    }
    if (stopping_) return;
    woken_ = false;
  }
}

}  // namespace tensord
