#ifndef TENSORD_SERVER_SCHEDULE_INTAKE_H_
#define TENSORD_SERVER_SCHEDULE_INTAKE_H_

#include <cstdint>
#include <functional>
#include <mutex>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "kernels/core/cancellation.h"
#include "server/schedule/intake_policy.h"
#include "server/schedule/ticker.h"

namespace tensord {

// Bounds the memory of messages, which lies outside the memory limit. It applies IntakePolicy,
// whose methods these mirror, and sheds calls when the process grows too large all the same.
// Thread-safe.
class Intake {
 public:
  struct Ticket : IntakePolicy::Ticket {
    // Of BeginRead.
    absl::Status verdict;
    // Why it was interrupted. Only under the lock.
    absl::Status interruption;
    // Ends a wait in the line. It runs on any thread.
    absl::AnyInvocable<void()> wake;
    // Ends a read or a write, and runs again if that does not help. It runs under the lock.
    absl::AnyInvocable<void(bool reading)> interrupt;
  };

  // `measure` gives the memory of the process. Without it nothing is shed.
  Intake(int64_t memory_limit, std::function<int64_t()> measure);

  // What a stream may receive before it is read.
  int window_bytes() const;

  // If it returns false, `wake` runs, perhaps before it returns. Then see `verdict`.
  bool BeginRead(Ticket& ticket, bool gated, const Cancellation& cancellation);
  absl::Status EndRead(Ticket& ticket, int64_t bytes);
  absl::Status Extend(Ticket& ticket, int64_t bytes);
  void BeginWrite(Ticket& ticket);
  void End(Ticket& ticket);

  // Call after cancelling.
  void Withdraw(Ticket& ticket);
  // Ends the call's read or write, if it has one.
  void Interrupt(Ticket& ticket);

  size_t waiting() const;
  bool idle() const;

 private:
  using Wakes = std::vector<absl::AnyInvocable<void()>>;

  // These need the lock.
  void NoteActivity();
  void Interrupt(Ticket& ticket, absl::Status reason);
  void Shed(Ticket& ticket, Wakes& wakes);
  void AdvanceAndUnlock(std::unique_lock<std::mutex> lock, Wakes wakes = {});

  int64_t MeasureHeadroom();
  Ticker::Pause Tick();

  const int64_t budget_;
  const std::function<int64_t()> measure_;
  const int64_t ceiling_;
  mutable std::mutex mutex_;
  IntakePolicy policy_;
  bool ticking_ = false;
  bool active_ = false;
  int shed_rounds_ = 0;
  Ticker ticker_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_SCHEDULE_INTAKE_H_
