#ifndef TENSORD_SERVER_SCHEDULE_FAIR_QUEUE_H_
#define TENSORD_SERVER_SCHEDULE_FAIR_QUEUE_H_

#include <array>
#include <cstddef>
#include <iterator>
#include <list>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "server/schedule/caller.h"
#include "server/schedule/fair_shares.h"

namespace tensord {

// A queue in which callers take turns by cost. Priority and then arrival order a caller's own
// items, but a priority that is passed over kMostPasses times goes next. Every operation takes time
// logarithmic in the number of callers. Not thread-safe.
template <typename Item>
class FairQueue {
 private:
  struct Entry {
    Caller caller;
    Priority priority;
    double cost;
    Item item;
  };

 public:
  static constexpr int kMostPasses = 16;

  // Valid until its item leaves.
  using Position = std::list<Entry>::iterator;

  bool empty() const { return size() == 0; }
  size_t size() const { return shares_.waiting(); }

  Position Push(const Caller& caller, Priority priority, double cost, Item item) {
    shares_.Enter(caller);
    std::list<Entry>& entries = LineOf(caller, priority).entries;
    entries.push_back({caller, priority, cost, std::move(item)});
    return std::prev(entries.end());
  }

  Item Pop() {
    Line* chosen = nullptr;
    for (Line& line : callers_.at(shares_.Next())) {
      if (line.entries.empty()) continue;
      if (chosen == nullptr || (line.passes++ >= kMostPasses && chosen->passes <= kMostPasses)) {
        chosen = &line;
      }
    }
    chosen->passes = 0;
    const auto first = chosen->entries.begin();
    Charge(first->caller, first->priority, first->cost);
    return Remove(first);
  }

  // Costs its caller nothing.
  Item Remove(Position position) {
    Entry entry = std::move(*position);
    Line& own = LineOf(entry.caller, entry.priority);
    own.entries.erase(position);
    if (own.entries.empty()) own.passes = 0;
    shares_.Exit(entry.caller);
    size_t left = 0;
    for (const Line& line : callers_.at(entry.caller.key)) left += line.entries.size();
    if (left == 0) callers_.erase(entry.caller.key);
    return std::move(entry.item);
  }

  // For service that did not pass through the queue.
  void Charge(const Caller& caller, Priority priority, double cost) {
    shares_.Charge(caller, ShareCost(cost, priority));
  }

 private:
  struct Line {
    std::list<Entry> entries;
    int passes = 0;
  };

  Line& LineOf(const Caller& caller, Priority priority) {
    return callers_[caller.key][static_cast<size_t>(priority)];
  }

  FairShares shares_;
  absl::node_hash_map<Caller::Key, std::array<Line, 3>> callers_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_FAIR_QUEUE_H_
