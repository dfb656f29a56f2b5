#include "server/schedule/merge_queues.h"

#include <utility>

namespace tensord {

bool MergeQueues::Join(const Kind& kind, Member& member) {
  const std::scoped_lock lock(mutex_);
  const auto [queue, leads] = waiting_.try_emplace(kind);
  member.role = leads ? Member::Role::kLeader : Member::Role::kAlone;
  if (leads || queue->second.size() >= queue_limit_) return false;
  queue->second.push_back(&member);
  return true;
}

std::vector<MergeQueues::Member*> MergeQueues::Gather(const Kind& kind, int64_t room) {
  std::vector<Member*> members;
  const std::scoped_lock lock(mutex_);
  std::deque<Member*>& queue = waiting_[kind];
  for (; !queue.empty() && queue.front()->weight <= room; queue.pop_front()) {
    room -= queue.front()->weight;
    members.push_back(queue.front());
  }
  return members;
}

void MergeQueues::Finish(const Kind& kind, std::span<Member* const> members, Member::Role role) {
  std::vector<absl::AnyInvocable<void()>> wakes;
  const auto wake = [&](Member* member, Member::Role given) {
    member->role = given;
    wakes.push_back(std::move(member->wake));
  };
  if (role != Member::Role::kLeader) {
    for (Member* member : members) wake(member, role);
  }
  {
    const std::scoped_lock lock(mutex_);
    std::deque<Member*>& queue = waiting_[kind];
    if (role == Member::Role::kLeader) queue.insert(queue.begin(), members.begin(), members.end());
    std::erase_if(queue, [&](Member* member) {
      const bool cancelled = member->cancellation->cancelled();
      if (cancelled) wake(member, Member::Role::kAlone);
      return cancelled;
    });
    if (queue.empty()) {
      waiting_.erase(kind);
    } else {
      wake(queue.front(), Member::Role::kLeader);
      queue.pop_front();
    }
  }
  for (auto& run : wakes) run();
}

}  // namespace tensord
