#include "server/schedule/intake.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "codec/transport.h"
#include "kernels/core/error.h"
#include "kernels/core/shape.h"
#include "server/heap.h"

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Small calls pass through the line too, thousands at a time.
constexpr size_t kLinePlaces = 16384;

// The windows of this many unread streams take as much as the budget.
constexpr int64_t kWindowsPerBudget = 512;
constexpr int64_t kLargestWindow = int64_t{16} << 20;

// The process is measured about as often as it could use up its headroom.
constexpr int64_t kGrowthBytesPerNanosecond = 8;
constexpr Clock::duration kShortestPause = 2ms;
constexpr Clock::duration kLongestPause = 50ms;

// How long shed calls get to free their memory before more are shed, and before they are cut off.
constexpr Clock::duration kSheddingTime = 20ms;
constexpr Clock::duration kLongestShedding = 1s;

int64_t BudgetFor(int64_t memory_limit) {
  return std::max(3 * kMaxRequestBytes, memory_limit / 16);
}

absl::Status Busy() {
  return Error(Reason::kBusy, "the server is busy: it has no room for more messages; retry");
}

}  // namespace

Intake::Intake(int64_t memory_limit, std::function<int64_t()> measure)
    : budget_(BudgetFor(memory_limit)),
      measure_(std::move(measure)),
      ceiling_(measure_ ? SaturatingAdd(memory_limit, measure_() + budget_ / 4 * 7) : kMaxInt64),
      policy_({budget_, kMaxRequestBytes, kLinePlaces}),
      ticker_("tensord-intake", [this] { return Tick(); }) {}

int Intake::window_bytes() const {
  return static_cast<int>(std::min(budget_ / kWindowsPerBudget, kLargestWindow));
}

bool Intake::BeginRead(Ticket& ticket, bool gated, const Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  if (cancellation.cancelled()) {
    ticket.verdict = CallCancelled();
    return true;
  }
  NoteActivity();
  const IntakePolicy::Answer answer = policy_.BeginRead(ticket, gated, Clock::now());
  if (answer == IntakePolicy::Answer::kBusy) ticket.verdict = Busy();
  return answer != IntakePolicy::Answer::kWait;
}

absl::Status Intake::EndRead(Ticket& ticket, int64_t bytes) {
  std::unique_lock lock(mutex_);
  const absl::Status status = policy_.EndRead(ticket, bytes) ? ticket.interruption : Busy();
  AdvanceAndUnlock(std::move(lock));
  return status;
}

absl::Status Intake::Extend(Ticket& ticket, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  return policy_.Extend(ticket, bytes) ? absl::OkStatus() : Busy();
}

void Intake::BeginWrite(Ticket& ticket) {
  const std::scoped_lock lock(mutex_);
  NoteActivity();
  policy_.BeginWrite(ticket, Clock::now());
}

void Intake::End(Ticket& ticket) {
  std::unique_lock lock(mutex_);
  policy_.End(ticket);
  AdvanceAndUnlock(std::move(lock));
}

void Intake::Withdraw(Ticket& ticket) {
  std::unique_lock lock(mutex_);
  if (!IntakePolicy::IsInLine(ticket)) return;
  policy_.End(ticket);
  ticket.verdict = CallCancelled();
  auto wake = std::move(ticket.wake);
  lock.unlock();
  wake();
}

void Intake::Interrupt(Ticket& ticket) {
  const std::scoped_lock lock(mutex_);
  if (!IntakePolicy::WaitsForClient(ticket)) return;
  Interrupt(ticket, Error(Reason::kBusy,
                          "the transfer stalled while other calls needed its memory; retry"));
}

void Intake::Interrupt(Ticket& ticket, absl::Status reason) {
  ticket.interruption = std::move(reason);
  ticket.interrupt(IntakePolicy::IsReading(ticket));
  policy_.MarkShed(ticket, Clock::now());
}

size_t Intake::waiting() const {
  const std::scoped_lock lock(mutex_);
  return policy_.waiting();
}

bool Intake::idle() const {
  const std::scoped_lock lock(mutex_);
  return policy_.idle();
}

void Intake::NoteActivity() {
  active_ = true;
  if (!std::exchange(ticking_, true)) ticker_.Wake();
}

void Intake::Shed(Ticket& ticket, Wakes& wakes) {
  if (IntakePolicy::IsInLine(ticket)) {
    ticket.verdict = Busy();
    policy_.End(ticket);
    wakes.push_back(std::move(ticket.wake));
  } else {
    Interrupt(ticket, Busy());
  }
}

void Intake::AdvanceAndUnlock(std::unique_lock<std::mutex> lock, Wakes wakes) {
  if (policy_.waiting() > 0) {
    for (auto* reader : policy_.Advance(Clock::now())) {
      wakes.push_back(std::move(static_cast<Ticket*>(reader)->wake));
    }
  }
  lock.unlock();
  for (auto& wake : wakes) wake();
}

int64_t Intake::MeasureHeadroom() {
  if (!measure_) return kMaxInt64;
  if (const int64_t headroom = ceiling_ - measure_(); headroom >= 0) return headroom;
  TrimHeap();
  return ceiling_ - measure_();
}

Ticker::Pause Intake::Tick() {
  const int64_t headroom = MeasureHeadroom();
  std::unique_lock lock(mutex_);
  ticking_ = std::exchange(active_, false) || !policy_.idle();
  if (!ticking_) return std::nullopt;
  const Clock::time_point now = Clock::now();
  Wakes wakes;
  const auto& shed = policy_.shed();
  while (!shed.empty() && now - IntakePolicy::since(*shed.front()) > kLongestShedding) {
    Shed(*static_cast<Ticket*>(shed.front()), wakes);
  }
  if (headroom >= 0) {
    shed_rounds_ = 0;
  } else {
    for (auto* ticket : policy_.ChooseToShed(shed_rounds_++, now)) {
      Shed(*static_cast<Ticket*>(ticket), wakes);
    }
  }
  const Clock::duration longest =
      policy_.waiting() > 0 ? IntakePolicy::kShortestLease : kLongestPause;
  AdvanceAndUnlock(std::move(lock), std::move(wakes));
  if (headroom < 0) return kSheddingTime;
  return std::clamp(Clock::duration(std::chrono::nanoseconds(headroom / kGrowthBytesPerNanosecond)),
                    kShortestPause, longest);
}

}  // namespace tensord
