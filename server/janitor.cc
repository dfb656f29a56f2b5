#include "server/janitor.h"

#include <pthread.h>

#include <optional>

#include "server/heap.h"

namespace tensord {
namespace {

constexpr int kRoundsPerKeep = 10;

}  // namespace

Janitor::Janitor(Store& store, MemoryPool& pool, std::chrono::milliseconds keep_free)
    : store_(store), pool_(pool), keep_free_(keep_free), thread_(&Janitor::Run, this) {}

Janitor::~Janitor() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Janitor::NoteActivity() {
  if (active_) return;
  {
    const std::scoped_lock lock(mutex_);
    active_ = true;
  }
  wake_.notify_one();
}

void Janitor::Run() {
  pthread_setname_np(pthread_self(), "tensord-janitor");
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const bool was_active = active_.exchange(false);
    lock.unlock();
    const std::optional<Store::Duration> next_expiry = store_.Sweep();
    pool_.Trim(keep_free_);
    const bool settled = !was_active && pool_.stats().pooled == 0;
    if (settled) TrimHeap();
    lock.lock();
    const auto needed = [&] { return stopping_ || active_; };
    if (!settled) {
      wake_.wait_for(lock, keep_free_ / kRoundsPerKeep, [&] { return stopping_; });
    } else if (next_expiry) {
      wake_.wait_for(lock, *next_expiry + keep_free_ / kRoundsPerKeep, needed);
    } else {
      wake_.wait(lock, needed);
    }
  }
}

}  // namespace tensord
