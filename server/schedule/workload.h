#ifndef TENSORD_SERVER_SCHEDULE_WORKLOAD_H_
#define TENSORD_SERVER_SCHEDULE_WORKLOAD_H_

#include <atomic>
#include <cstdint>

namespace tensord {

// Counts the calls that may hold tensor memory. Thread-safe.
class Workload {
 public:
  // Counts one call for as long as it lives.
  class Member {
   public:
    explicit Member(Workload& workload) : workload_(workload) {
      ++workload_.active_;
      ++workload_.arrivals_;
    }
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    ~Member() { --workload_.active_; }

   private:
    Workload& workload_;
  };

  int64_t active() const { return active_; }
  uint64_t arrivals() const { return arrivals_; }

 private:
  std::atomic<int64_t> active_ = 0;
  std::atomic<uint64_t> arrivals_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_WORKLOAD_H_
