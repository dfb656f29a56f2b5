#ifndef TENSORD_SERVER_SCHEDULE_CALLER_H_
#define TENSORD_SERVER_SCHEDULE_CALLER_H_

#include <cstddef>
#include <cstdint>

#include "absl/container/flat_hash_map.h"

namespace tensord {

// Whom a call counts against when the server shares itself out.
struct Caller {
  using Key = uint64_t;

  Key key = 0;
  // Above zero, and the same for all calls of one key.
  double weight = 1;
};

enum class Priority : uint8_t { kHigh, kNormal, kLow };

// What work counts against its caller's share. High priority costs no less than normal, or every
// caller would claim it; low priority is a caller's own offer to make way.
inline double ShareCost(double cost, Priority priority) {
  return priority == Priority::kLow ? 4 * cost : cost;
}

// The places of a bounded queue. A caller may hold only as many as are still free, so one caller
// gets half at most, two a third each, and a newcomer finds room.
class Places {
 public:
  explicit Places(size_t count) : free_(count) {}

  [[nodiscard]] bool Take(const Caller& caller) {
    const auto found = held_.find(caller.key);
    const double held = found == held_.end() ? 0 : static_cast<double>(found->second);
    if (held >= caller.weight * static_cast<double>(free_)) return false;
    ++held_[caller.key];
    --free_;
    return true;
  }

  void Return(const Caller& caller) {
    const auto found = held_.find(caller.key);
    if (--found->second == 0) held_.erase(found);
    ++free_;
  }

 private:
  size_t free_;
  absl::flat_hash_map<Caller::Key, size_t> held_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_CALLER_H_
