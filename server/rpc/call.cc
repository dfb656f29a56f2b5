// A call's waits: for a worker, for memory and for resident tensors. call_read.cc has its messages.

#include "server/rpc/call.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;

// A grant can fall short, since a reused block may be larger than the buffer that takes it.
constexpr int kMostGrants = 8;

// The pool counts this little too, but telling the admission would slow the smallest calls.
constexpr int64_t kUnaccountedBytes = 1024;

// A client that reads at least this fast never counts as stalled.
constexpr int64_t kNanosecondsPerSentByte = 32;
constexpr std::chrono::nanoseconds kSlice = std::chrono::milliseconds(2);
constexpr std::chrono::nanoseconds kRpcThreadSlice = std::chrono::microseconds(50);
// Without tail calls, the stack grows with each part that never suspends.
constexpr int kMostPartsInSlice = 128;

}  // namespace

absl::Status StartingWith(std::string_view name, const absl::Status& status) {
  return status.message().starts_with(absl::StrCat(name, ": ")) ? status
                                                                : WithContext(name, status);
}

Call::Call(Runtime& runtime)
    : runtime_(runtime), grant_(runtime.tenants.anyone()), share_(store().quota()) {
  ticket_.interrupt = [this](bool reading) { Interrupt(reading); };
  account_.evict = [this] { runtime_.intake.Interrupt(ticket_); };
}

absl::Status Call::CheckMayWrite(std::string_view remedy) const {
  if (!grant_.read_only) return absl::OkStatus();
  return Error(Reason::kReadOnly,
               "the token is read-only, and may not store, overwrite or release tensors",
               remedy.empty() ? "" : "; ", remedy);
}

Task<> Call::MakeTimeOn(Device& device, int64_t cost) {
  Scheduler& scheduler = device.scheduler();
  if (!scheduler.MayRunHere(cost)) co_return co_await Yield(device, cost);
  scheduler.ChargeHere(caller_, priority_, cost);
  turn_cost_ = scheduler.OnRunner() ? std::max(turn_cost_, cost) : cost;
  turn_device_ = &device;
  co_return CheckCancelled();
}

Task<> Call::Yield(Device& device, int64_t cost) {
  Scheduler::NoteWorkDone();
  slice_.reset();
  turn_cost_ = cost;
  turn_device_ = &device;
  const Clock::time_point start = Clock::now();
  bool refused = false;
  co_await Suspend([&](std::coroutine_handle<> resume) {
    const bool accepted = device.scheduler().Submit(JobFor(resume));
    if (!accepted) refused = true;
    return accepted;
  });
  if (refused) {
    co_return Error(Reason::kBusy,
                    "the server is busy: too many calls are waiting for a worker; retry");
  }
  waited_ += Clock::now() - start;
  co_return CheckCancelled();
}

Task<> Call::GoOn(Device& device, int64_t cost) {
  const Clock::time_point now = Clock::now();
  if (!slice_)
    slice_ = {now + (device.scheduler().OnRunner() ? kSlice : kRpcThreadSlice), kMostPartsInSlice};
  if (--slice_->parts_left > 0 && now < slice_->end) co_return co_await MakeTimeOn(device, cost);
  co_return co_await Yield(device, std::max(cost, kSlice.count()));
}

Task<> Call::WaitForOthers(absl::FunctionRef<bool(absl::AnyInvocable<void()>)> start) {
  const Clock::time_point begun = Clock::now();
  runtime_.admission.Park(account_, /*on_client=*/false);
  co_await Suspend([&](std::coroutine_handle<> resume) {
    return start([this, resume] {
      ForgetTurn();
      ResumeTurn(resume, /*failed=*/false);
    });
  });
  runtime_.admission.Unpark(account_);
  waited_ += Clock::now() - begun;
  co_return absl::OkStatus();
}

Scheduler::Job Call::JobFor(std::coroutine_handle<> resume) const {
  return {.cost = turn_cost_,
          .caller = caller_,
          .priority = priority_,
          .cancellation = &cancellation_,
          .must_run = traffic_ != Method::Traffic::kTensors,
          .run = resume};
}

// Resuming on the thread that ends a wait would delay that thread's own work.
void Call::ResumeTurn(std::coroutine_handle<> resume, bool failed) {
  if (failed) {
    runtime_.scheduler.Expedite(resume);
    return;
  }
  Scheduler::Job job = JobFor(resume);
  job.must_run = job.resumed = true;
  std::ignore = turn_device_->scheduler().Submit(std::move(job));
}

absl::Status Call::CheckRoom(const Device& device, int64_t bytes) const {
  if (bytes <= MemoryPolicy::kTinyBytes) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(share_.CheckRoom(bytes));
  return runtime_.admission.CheckRoom(account_, runtime_.admission.IndexOf(device.pool()), bytes);
}

bool Call::NeedsNoAccount(int64_t bytes) const {
  return bytes <= kUnaccountedBytes && !account_.open() && !runtime_.admission.anyone_waits();
}

Task<absl::StatusOr<Hold>> Call::Reserve(const Device& device, int64_t bytes, Growth growth,
                                         absl::FunctionRef<absl::Status()> allocate) {
  if (NeedsNoAccount(bytes)) {
    CO_RETURN_IF_ERROR(share_.CheckRoom(bytes));
    const absl::Status status = allocate();
    if (status.ok()) co_return Hold();
    if (!HasReason(status, Reason::kMemoryFull)) co_return status;
  }
  Admission& admission = runtime_.admission;
  const MemoryPool& pool = device.pool();
  const MemoryPolicy::Request request = {admission.IndexOf(pool), bytes, growth == Growth::kMore,
                                         priority_};
  for (int grants = 1;; ++grants) {
    CO_RETURN_IF_ERROR(share_.Take(bytes));
    bool waited = false;
    const Clock::time_point start = Clock::now();
    co_await Suspend([&](std::coroutine_handle<> resume) {
      account_.wake = [this, resume, &waited] {
        waited = true;
        ResumeTurn(resume, !account_.verdict().ok());
      };
      return !admission.Ask(account_, request, cancellation_);
    });
    if (waited) waited_ += Clock::now() - start;
    if (!account_.verdict().ok()) {
      share_.Adjust(-bytes);
      co_return account_.verdict();
    }
    Hold hold = NewHold(device);
    hold.bytes_ = bytes;
    const absl::Cleanup taken = [&] { admission.Taken(account_); };
    // A cancelled call may have been resumed on the wrong kind of thread.
    if (waited) {
      CO_RETURN_IF_ERROR(CheckCancelled());
    }
    const absl::Status status = allocate();
    if (status.ok()) co_return hold;
    // What a GPU's driver refuses, it would refuse again.
    const bool overtaken = device.is_cpu() || bytes > pool.limit() - pool.stats().used;
    if (!HasReason(status, Reason::kMemoryFull) || !overtaken || grants == kMostGrants) {
      co_return status;
    }
  }
}

Hold Call::NewHold(const Device& device) {
  Hold hold;
  hold.admission_ = &runtime_.admission;
  hold.account_ = &account_;
  hold.share_ = &share_;
  hold.pool_ = runtime_.admission.IndexOf(device.pool());
  return hold;
}

Hold Call::Adopt(const Device& device, int64_t bytes) {
  if (NeedsNoAccount(bytes)) return {};
  Hold hold = NewHold(device);
  hold.Resize(bytes);
  return hold;
}

Task<absl::StatusOr<Hold>> Call::Charge(int64_t bytes, Growth growth) {
  absl::StatusOr<std::shared_ptr<Buffer>> charge;
  const auto count = [&] { return (charge = runtime_.pool.Charge(bytes)).status(); };
  CO_ASSIGN_OR_RETURN(Hold hold, co_await Reserve(runtime_.devices.cpu(), bytes, growth, count));
  hold.charge_ = *std::move(charge);
  co_return hold;
}

Task<> Call::Acquire(Claim& claim) {
  const Clock::time_point start = Clock::now();
  runtime_.admission.Park(account_, /*on_client=*/false);
  co_await Suspend([&](std::coroutine_handle<> resume) {
    const auto wake = [this, resume, &claim] {
      ForgetTurn();
      ResumeTurn(resume, !claim.status().ok());
    };
    return !claim.Acquire(cancellation_, wake, caller_);
  });
  runtime_.admission.Unpark(account_);
  if (!NeedsNoAccount(claim.bytes())) runtime_.admission.Pin(account_, claim.bytes());
  waited_ += Clock::now() - start;
  co_return claim.status();
}

void Call::ForgetTurn() {
  turn_device_ = &runtime_.devices.cpu();
  turn_cost_ = 0;
  slice_.reset();
}

void Call::BeginSending(int64_t bytes) {
  runtime_.intake.BeginWrite(ticket_);
  runtime_.admission.Park(account_, /*on_client=*/true,
                          std::chrono::nanoseconds(bytes * kNanosecondsPerSentByte));
}

void Call::EndSending() {
  runtime_.admission.Unpark(account_);
  runtime_.intake.End(ticket_);
  has_message_ = false;
  ForgetTurn();
}

Task<> Call::Serve(std::string_view name, const Method& method, const Grant& grant,
                   const Caller& caller) {
  grant_ = grant;
  share_ = Quota::Share(store().quota());
  traffic_ = method.traffic;
  open_to_strangers_ = !method.needs_token;
  caller_ = caller;
  ticket_.set_caller(caller);
  account_.set_caller(caller);
  if (traffic_ != Method::Traffic::kControl) member_.emplace(runtime_.workload);
  absl::Status status = co_await method.serve(*this);
  Scheduler::NoteWorkDone();
  DropMessage();
  if (status.ok()) co_return status;
  until_sent_.clear();
  co_return StartingWith(name, status);
}

void Call::Cancel() {
  cancellation_.Cancel();
  for (const auto& device : runtime_.devices.all()) device->scheduler().Withdraw(cancellation_);
  runtime_.admission.Withdraw(account_);
  store().Withdraw(cancellation_);
  runtime_.intake.Withdraw(ticket_);
}

void Call::Conclude() {
  if (cancellation_.cancelled()) store().Discard(stored_);
  LetGo();
}

void Call::LetGo() {
  until_sent_.clear();
  counted_.clear();
  runtime_.admission.Close(account_);
  runtime_.janitor.NoteActivity();
}

}  // namespace tensord
