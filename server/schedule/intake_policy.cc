#include "server/schedule/intake_policy.h"

#include <algorithm>
#include <utility>

namespace tensord {
namespace {

// A prime, since keys may be addresses.
constexpr size_t kRememberedCallers = 4093;

}  // namespace

IntakePolicy::IntakePolicy(const Options& options)
    : options_(options), places_(options.queue_limit), light_(kRememberedCallers) {}

size_t IntakePolicy::LightIndex(const Caller& caller) const { return caller.key % light_.size(); }

int64_t IntakePolicy::SlotBytes(Ticket::State state) const {
  return std::ssize(lists_[state]) * options_.largest_message;
}

bool IntakePolicy::SlotIsFree() const {
  return bytes_ + SlotBytes(Ticket::kInSlot) + options_.largest_message <= options_.budget / 3 * 2;
}

bool IntakePolicy::LightSlotIsFree() const {
  const int64_t light = SlotBytes(Ticket::kInLightSlot) + options_.largest_message;
  return light <= options_.budget / 3 &&
         bytes_ + SlotBytes(Ticket::kInSlot) + light <= options_.budget;
}

bool IntakePolicy::IsJammed(Time now) const {
  return !SlotIsFree() && lists_[Ticket::kInSlot].empty() && now - moved_ >= kLongestJam;
}

bool IntakePolicy::idle() const { return std::ranges::all_of(lists_, &std::list<Ticket*>::empty); }

// A ticket in the line must have left `line_`.
void IntakePolicy::Move(Ticket& ticket, Ticket::State state, Time now) {
  if (ticket.state_ == Ticket::kInLine) {
    places_.Return(ticket.caller_);
    if (ticket.light_turn_) light_line_.Remove(*std::exchange(ticket.light_turn_, std::nullopt));
  }
  if (ticket.state_ != Ticket::kIdle) lists_[ticket.state_].erase(ticket.position_);
  ticket.state_ = state;
  ticket.since_ = now;
  if (state != Ticket::kIdle) ticket.position_ = lists_[state].insert(lists_[state].end(), &ticket);
  if (state == Ticket::kInSlot) moved_ = now;
}

IntakePolicy::Answer IntakePolicy::BeginRead(Ticket& ticket, bool gated, Time now) {
  End(ticket);
  ExpireSlots(now);
  ticket.gated_ = gated;
  const bool light = IsLight(ticket.caller_);
  if (gated && line_.empty() && SlotIsFree()) {
    Move(ticket, Ticket::kInSlot, now);
  } else if (gated && light && light_line_.empty() && LightSlotIsFree()) {
    Move(ticket, Ticket::kInLightSlot, now);
  } else if (!gated || IsJammed(now)) {
    Move(ticket, Ticket::kReading, now);
  } else {
    if (!places_.Take(ticket.caller_)) return Answer::kBusy;
    Move(ticket, Ticket::kInLine, now);
    ticket.turn_ = line_.Push(ticket.caller_, Priority::kNormal, 1, &ticket);
    if (light) ticket.light_turn_ = light_line_.Push(ticket.caller_, Priority::kNormal, 1, &ticket);
    return Answer::kWait;
  }
  return Answer::kRead;
}

bool IntakePolicy::EndRead(Ticket& ticket, int64_t bytes) {
  const bool had_slot = HasSlot(ticket);
  const bool small = bytes <= kSmallBytes;
  Move(ticket, Ticket::kIdle, {});
  if (ticket.gated_ && small) light_[LightIndex(ticket.caller_)] = ticket.caller_.key;
  if (ticket.gated_ && !small && IsLight(ticket.caller_)) light_[LightIndex(ticket.caller_)] = {};
  // While senders stall, small messages must not keep the lease long.
  if (had_slot && (!small || line_.empty())) lease_ = kLongestLease;
  if (small) return true;
  if (!had_slot) return Extend(ticket, bytes);
  bytes_ += ticket.bytes_ = bytes;
  return true;
}

bool IntakePolicy::Extend(Ticket& ticket, int64_t bytes) {
  if (bytes_ + bytes > options_.budget + options_.largest_message) return false;
  bytes_ += bytes;
  ticket.bytes_ += bytes;
  return true;
}

void IntakePolicy::BeginWrite(Ticket& ticket, Time now) { Move(ticket, Ticket::kWriting, now); }

void IntakePolicy::End(Ticket& ticket) {
  if (IsInLine(ticket)) line_.Remove(ticket.turn_);
  Move(ticket, Ticket::kIdle, {});
  bytes_ -= std::exchange(ticket.bytes_, 0);
}

void IntakePolicy::ExpireSlots(Time now) {
  bool expired = false;
  for (const Ticket::State state : {Ticket::kInSlot, Ticket::kInLightSlot}) {
    while (!lists_[state].empty() && now - lists_[state].front()->since_ >= lease_) {
      Ticket& ticket = *lists_[state].front();
      if (IsLight(ticket.caller_)) light_[LightIndex(ticket.caller_)] = {};
      Move(ticket, Ticket::kReading, now);
      expired = true;
    }
  }
  if (expired && !line_.empty()) lease_ = std::max(lease_ / 2, kShortestLease);
}

// Every other turn goes to the newest call, so that a small one need not wait out a crowd.
IntakePolicy::Ticket& IntakePolicy::NextInLine() {
  newest_next_ = !newest_next_;
  return newest_next_ ? *line_.Remove(lists_[Ticket::kInLine].back()->turn_) : *line_.Pop();
}

std::vector<IntakePolicy::Ticket*> IntakePolicy::Advance(Time now) {
  ExpireSlots(now);
  std::vector<Ticket*> readers;
  while (!light_line_.empty() && (LightSlotIsFree() || IsJammed(now))) {
    Ticket& ticket = *light_line_.Pop();
    ticket.light_turn_.reset();
    if (!IsLight(ticket.caller_)) continue;
    line_.Remove(ticket.turn_);
    Move(ticket, LightSlotIsFree() ? Ticket::kInLightSlot : Ticket::kReading, now);
    readers.push_back(&ticket);
  }
  while (!line_.empty() && SlotIsFree()) {
    readers.push_back(&NextInLine());
    Move(*readers.back(), Ticket::kInSlot, now);
  }
  return readers;
}

std::vector<IntakePolicy::Ticket*> IntakePolicy::ChooseToShed(int round, Time now) const {
  std::vector<Ticket*> victims;
  for (int state = 0; state < Ticket::kShed && (state <= round || victims.empty()); ++state) {
    size_t quota = (lists_[state].size() + 1) / 2;
    for (Ticket* ticket : lists_[state]) {
      if (quota-- == 0 || now - ticket->since_ < kYoungestShed) break;
      victims.push_back(ticket);
    }
  }
  return victims;
}

}  // namespace tensord
