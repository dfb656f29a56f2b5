#ifndef TENSORD_SERVER_SCHEDULE_FAIR_SHARES_H_
#define TENSORD_SERVER_SCHEDULE_FAIR_SHARES_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "server/schedule/caller.h"

namespace tensord {

// Says whose turn it is, so that callers who keep waiting are served in proportion to their weights
// (start-time fair queueing). A caller saves up nothing while it is away, and all is forgotten when
// nobody waits. Not thread-safe.
class FairShares {
 public:
  // Lower goes first.
  using Turn = std::pair<double, uint64_t>;

  // These count the caller's waiting items.
  void Enter(const Caller& caller);
  void Exit(const Caller& caller);
  size_t waiting() const { return waiting_; }

  // Records service, whether or not the caller waited for it. For a waiting item, call it before
  // Exit.
  void Charge(const Caller& caller, double cost);

  // Of callers that wait.
  Caller::Key Next() const { return present_.begin()->second; }
  Turn TurnOf(const Caller& caller) const { return accounts_.at(caller.key).turn; }

 private:
  struct Account {
    Turn turn;
    size_t waiting = 0;
  };

  // Takes the caller out of the order, for Replace to put back.
  Account& Lift(const Caller& caller);
  void Replace(const Caller& caller, const Account& account);

  absl::flat_hash_map<Caller::Key, Account> accounts_;
  std::map<Turn, Caller::Key> present_;
  // Callers that have had more than their share, until the clock catches up with them.
  std::map<Turn, Caller::Key> away_;
  // In service for each unit of weight.
  double clock_ = 0;
  double present_weight_ = 0;
  size_t waiting_ = 0;
  uint64_t ties_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_FAIR_SHARES_H_
