#ifndef TENSORD_SERVER_JANITOR_H_
#define TENSORD_SERVER_JANITOR_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "kernels/core/memory_pool.h"
#include "server/program/registry.h"
#include "server/store/stores.h"

namespace tensord {

// A thread that frees expired tensors and returns unused memory to the system. Once there is
// nothing left to return, it sleeps until the next call or the next lease's end.
class Janitor {
 public:
  // Free blocks stay in `pools` for `keep_free`.
  Janitor(Stores& stores, program::Registry& programs, std::vector<MemoryPool*> pools,
          std::chrono::milliseconds keep_free);
  ~Janitor();

  // Call at the end of each call. Cheap and thread-safe.
  void NoteActivity();

 private:
  void Run();

  Stores& stores_;
  program::Registry& programs_;
  const std::vector<MemoryPool*> pools_;
  const std::chrono::milliseconds keep_free_;
  std::atomic<bool> active_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_JANITOR_H_
