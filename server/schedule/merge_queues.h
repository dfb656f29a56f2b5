#ifndef TENSORD_SERVER_SCHEDULE_MERGE_QUEUES_H_
#define TENSORD_SERVER_SCHEDULE_MERGE_QUEUES_H_

#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/any_invocable.h"
#include "kernels/core/cancellation.h"

namespace tensord {

// Gathers the calls that can share a pass. Calls of one kind have one pass at a time: a call that
// finds none leads one at once, and those that come meanwhile make up the next. Thread-safe.
class MergeQueues {
 public:
  // The addresses of what the calls share, and whatever else must be equal.
  using Kind = absl::InlinedVector<uintptr_t, 8>;

  struct Member {
    enum class Role : uint8_t {
      kLeader,
      // A leader has done its work.
      kServed,
      // It is cancelled, or must run by itself.
      kAlone,
    };

    int64_t weight;
    const Cancellation* cancellation;
    Role role = Role::kLeader;
    absl::AnyInvocable<void()> wake;
  };

  explicit MergeQueues(size_t queue_limit) : queue_limit_(queue_limit) {}

  // If it returns true, `member.wake` runs once the member has its role, perhaps before it returns.
  bool Join(const Kind& kind, Member& member);
  // For the leader: takes the first waiting members whose weights add up to `room` at most.
  std::vector<Member*> Gather(const Kind& kind, int64_t room);
  // Ends a leader's pass, and gives its members this role. kLeader means that they wait again.
  void Finish(const Kind& kind, std::span<Member* const> members, Member::Role role);

 private:
  const size_t queue_limit_;
  std::mutex mutex_;
  // Has a kind for as long as that has a leader.
  absl::flat_hash_map<Kind, std::deque<Member*>> waiting_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_MERGE_QUEUES_H_
