#ifndef TENSORD_SERVER_SCHEDULE_WORKLOAD_H_
#define TENSORD_SERVER_SCHEDULE_WORKLOAD_H_

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"

namespace tensord {

// Counts the calls that may hold tensor memory. Thread-safe.
class Workload {
 public:
  // Counts one call for as long as it lives.
  class Member {
   public:
    explicit Member(Workload& workload)
        : workload_(workload), first_(workload.active_++ == 0), arrival_(++workload.arrivals_) {}
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    ~Member() { --workload_.active_; }

    // Whether no other call has overlapped this one.
    bool alone() const { return first_ && workload_.arrivals_ == arrival_; }

   private:
    Workload& workload_;
    const bool first_;
    const uint64_t arrival_;
  };

  int64_t active() const { return active_; }
  uint64_t arrivals() const { return arrivals_; }

 private:
  std::atomic<int64_t> active_ = 0;
  std::atomic<uint64_t> arrivals_ = 0;
};

// The state of memory when a call was refused some.
struct Shortage {
  // At least this much, apart from resident operands.
  int64_t needed;
  int64_t resident;
  int64_t limit;
  bool alone;
};

// Tells the caller what would help: smaller tensors (kTooLarge), releasing resident ones
// (kMemoryFull), or waiting for other calls (kBusy).
absl::Status ExplainShortage(const Shortage& shortage);

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_WORKLOAD_H_
