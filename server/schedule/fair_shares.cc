#include "server/schedule/fair_shares.h"

#include <algorithm>

namespace tensord {

FairShares::Account& FairShares::Lift(const Caller& caller) {
  Account& account = accounts_[caller.key];
  if (account.waiting > 0) {
    present_.erase(account.turn);
  } else {
    away_.erase(account.turn);
    account.turn = {std::max(account.turn.first, clock_), ++ties_};
  }
  return account;
}

void FairShares::Replace(const Caller& caller, const Account& account) {
  (account.waiting > 0 ? present_ : away_).emplace(account.turn, caller.key);
  while (!away_.empty() && away_.begin()->first.first <= clock_) {
    accounts_.erase(away_.begin()->second);
    away_.erase(away_.begin());
  }
}

void FairShares::Enter(const Caller& caller) {
  Account& account = Lift(caller);
  if (account.waiting++ == 0) present_weight_ += caller.weight;
  ++waiting_;
  Replace(caller, account);
}

void FairShares::Exit(const Caller& caller) {
  if (--waiting_ == 0) {
    accounts_.clear();
    present_.clear();
    away_.clear();
    clock_ = present_weight_ = 0;
    return;
  }
  Account& account = Lift(caller);
  if (--account.waiting == 0) present_weight_ -= caller.weight;
  Replace(caller, account);
}

void FairShares::Charge(const Caller& caller, double cost) {
  if (waiting_ == 0) return;
  clock_ = std::max(clock_, present_.begin()->first.first);
  Account& account = Lift(caller);
  account.turn = {account.turn.first + cost / caller.weight, ++ties_};
  // The clock moves, so that ever new callers cannot keep an old one waiting; but more slowly than
  // the callers do, so that a newcomer goes ahead of a flood.
  clock_ += cost / (present_weight_ + caller.weight);
  Replace(caller, account);
}

}  // namespace tensord
