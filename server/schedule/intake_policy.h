#ifndef TENSORD_SERVER_SCHEDULE_INTAKE_POLICY_H_
#define TENSORD_SERVER_SCHEDULE_INTAKE_POLICY_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "server/schedule/caller.h"
#include "server/schedule/fair_queue.h"

namespace tensord {

// Decides when each call may read a message. It has no threads and no clock of its own, and is not
// thread-safe.
//
// gRPC tells a message's size only once all of it is in memory, and a read cannot be paused. A call
// that does not read is held to its flow-control window. So a read takes a *slot* that is as large
// as the largest message, and the message then counts at its real size until it is decoded.
//
// - Two thirds of the budget serve a line in which the callers and the newest call take turns.
// - One third is kept for callers whose last request was small.
// - A slow read loses its slot but goes on, and some reads take none. Nothing here bounds what
// those
//   hold, so whoever measures the process sheds calls when it is too much.
class IntakePolicy {
 public:
  using Time = std::chrono::steady_clock::time_point;
  using Duration = std::chrono::steady_clock::duration;

  // Messages up to this size are not counted.
  static constexpr int64_t kSmallBytes = int64_t{64} << 10;
  // The time that a read keeps its slot. It shrinks while reads keep running out of it.
  static constexpr Duration kLongestLease = std::chrono::seconds(1);
  static constexpr Duration kShortestLease = std::chrono::milliseconds(20);
  // When the line has stood still this long, new calls pass it, and fail if they turn out large.
  static constexpr Duration kLongestJam = std::chrono::seconds(1);
  // A call is never shed sooner than this after it began to wait.
  static constexpr Duration kYoungestShed = std::chrono::milliseconds(20);

  struct Options {
    // At least three of the largest messages.
    int64_t budget;
    int64_t largest_message;
    // The Places of the line.
    size_t queue_limit;
  };

  // One call. It must be ended before it is destroyed.
  class Ticket {
   public:
    void set_caller(const Caller& caller) { caller_ = caller; }

   private:
    friend class IntakePolicy;

    // All but kIdle have a list, and are shed in this order.
    enum State : uint8_t { kReading, kInLine, kWriting, kInSlot, kInLightSlot, kShed, kIdle };

    Caller caller_;
    State state_ = kIdle;
    Time since_;
    std::list<Ticket*>::iterator position_;
    FairQueue<Ticket*>::Position turn_;
    std::optional<FairQueue<Ticket*>::Position> light_turn_;
    bool gated_ = false;
    int64_t bytes_ = 0;
  };

  enum class Answer : uint8_t { kRead, kWait, kBusy };

  explicit IntakePolicy(const Options& options);

  // A read that is not `gated` starts at once.
  Answer BeginRead(Ticket& ticket, bool gated, Time now);
  // Counts the message that came, if any. Returns false if there is no room for it.
  bool EndRead(Ticket& ticket, int64_t bytes);
  // Counts more memory for the message, if there is room.
  bool Extend(Ticket& ticket, int64_t bytes);
  // The call waits for its client to take a message, or to go away.
  void BeginWrite(Ticket& ticket, Time now);
  // Ends whatever the call waits for, and lets go of its message.
  void End(Ticket& ticket);

  // Returns the calls that may now read. Call it after EndRead and End, and every so often.
  std::vector<Ticket*> Advance(Time now);

  // Chooses calls to end, to free what gRPC holds for them. Each `round` in a row that memory is
  // short reaches further: reads without a slot, the line, writes, and reads with one.
  std::vector<Ticket*> ChooseToShed(int round, Time now) const;
  // For a call that waits for its client, and is being ended.
  void MarkShed(Ticket& ticket, Time now) { Move(ticket, Ticket::kShed, now); }
  // Of those that were shed and have not ended.
  const std::list<Ticket*>& shed() const { return lists_[Ticket::kShed]; }
  static Time since(const Ticket& ticket) { return ticket.since_; }

  static bool IsInLine(const Ticket& ticket) { return ticket.state_ == Ticket::kInLine; }
  static bool WaitsForClient(const Ticket& ticket) {
    return !IsInLine(ticket) && ticket.state_ != Ticket::kIdle;
  }
  static bool IsReading(const Ticket& ticket) {
    return ticket.state_ == Ticket::kReading || HasSlot(ticket);
  }
  size_t waiting() const { return line_.size(); }
  bool idle() const;

 private:
  static bool HasSlot(const Ticket& ticket) {
    return ticket.state_ == Ticket::kInSlot || ticket.state_ == Ticket::kInLightSlot;
  }
  int64_t SlotBytes(Ticket::State state) const;
  bool SlotIsFree() const;
  bool LightSlotIsFree() const;
  bool IsJammed(Time now) const;
  size_t LightIndex(const Caller& caller) const;
  bool IsLight(const Caller& caller) const { return light_[LightIndex(caller)] == caller.key; }

  void Move(Ticket& ticket, Ticket::State state, Time now);
  void ExpireSlots(Time now);
  Ticket& NextInLine();

  const Options options_;
  // Each in order of entry.
  std::array<std::list<Ticket*>, Ticket::kIdle> lists_;
  Places places_;
  FairQueue<Ticket*> line_;
  FairQueue<Ticket*> light_line_;
  // Some of the callers whose last request was small, by hash.
  std::vector<std::optional<Caller::Key>> light_;
  // Of the messages that have arrived.
  int64_t bytes_ = 0;
  Duration lease_ = kLongestLease;
  // When a slot was last given.
  Time moved_;
  bool newest_next_ = false;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_INTAKE_POLICY_H_
