#include "server/janitor.h"

#include <pthread.h>

#include <optional>
#include <utility>

#include "server/heap.h"

namespace tensord {
namespace {

constexpr int kRoundsPerKeep = 10;

}  // namespace

Janitor::Janitor(Stores& stores, program::Registry& programs, std::vector<MemoryPool*> pools,
                 std::chrono::milliseconds keep_free)
    : stores_(stores),
      programs_(programs),
      pools_(std::move(pools)),
      keep_free_(keep_free),
      thread_(&Janitor::Run, this) {}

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
  int64_t last_pooled = 0;
  auto last_change = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const bool was_active = active_.exchange(false);
    lock.unlock();
    std::optional<Store::Duration> next_expiry = stores_.Sweep();
    if (const auto of_programs = programs_.Sweep()) {
      next_expiry = std::min(next_expiry.value_or(*of_programs), *of_programs);
    }
    const auto now = std::chrono::steady_clock::now();
    int64_t pooled = 0;
    for (MemoryPool* pool : pools_) {
      pool->Trim(keep_free_);
      pooled += pool->stats().pooled;
    }
    if (was_active || std::exchange(last_pooled, pooled) != pooled) last_change = now;
    // A device cannot return the free parts of blocks that are partly in use.
    const bool settled = !was_active && (pooled == 0 || now - last_change > 2 * keep_free_);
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
