#include "server/rpc/call.h"

#include <google/protobuf/message.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "kernels/core/error.h"
#include "server/heap.h"
#include "server/rpc/survey.h"

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;

// Roughly, for the scheduler.
constexpr int64_t kCopiedBytesPerNanosecond = 8;
constexpr int64_t kParsedBytesPerNanosecond = 1;

absl::Status ParseNow(const absl::Cord& bytes, Call::Message& message) {
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "the request is not a valid ", message.GetTypeName());
}

}  // namespace

Task<absl::StatusOr<bool>> Call::Read(Message& message) {
  absl::Cord bytes;
  CO_ASSIGN_OR_RETURN(const bool more, co_await ReadBytes(bytes));
  if (!more) co_return false;
  memory_needed_ = std::max(memory_needed_, static_cast<int64_t>(bytes.size()));
  CO_RETURN_IF_ERROR(co_await Parse(std::move(bytes), message));
  co_return true;
}

Task<> Call::Parse(absl::Cord bytes, Message& message) {
  // A message this short can hold no list that is too long, and nothing slow.
  if (std::cmp_less_equal(bytes.size(), kLongestList)) co_return ParseNow(bytes, message);
  co_return co_await ParseLarge(std::move(bytes), message);
}

Task<> Call::ParseLarge(absl::Cord bytes, Message& message) {
  const auto size = static_cast<int64_t>(bytes.size());
  std::shared_ptr<Buffer> charge;
  const auto count_memory = [&](int64_t total) {
    if (traffic_ != Method::Traffic::kTensors) return absl::OkStatus();
    charge = nullptr;
    memory_needed_ = total;
    absl::StatusOr<std::shared_ptr<Buffer>> counted = runtime_.pool.Charge(total);
    charge = counted.value_or(nullptr);
    return counted.status();
  };
  CO_RETURN_IF_ERROR(count_memory(size));
  CO_RETURN_IF_ERROR(co_await MakeTimeFor(size / kCopiedBytesPerNanosecond));
  CO_ASSIGN_OR_RETURN(const int64_t parsed_size, SurveyMessage(bytes, *message.GetDescriptor()));
  CO_RETURN_IF_ERROR(co_await MakeTimeFor(parsed_size / kParsedBytesPerNanosecond));
  CO_RETURN_IF_ERROR(count_memory(size + parsed_size));
  if (parsed_size >= kLargeListBytes) {
    // From one block, protobuf sizes each list once. From many it grows the list by doubling, which
    // with the blocks takes up to three times the list's memory.
    bytes.Flatten();
    TrimHeap();
  }
  co_return ParseNow(std::exchange(bytes, {}), message);
}

Task<> Call::ReadRequest(Message& request) {
  CO_ASSIGN_OR_RETURN(const bool present, co_await Read(request));
  co_return present ? absl::OkStatus() : Error(Reason::kInvalidArgument, "the call has no request");
}

Task<> Call::MakeTimeOn(Device& device, int64_t cost) {
  if (!device.scheduler().MayRunHere(cost)) co_return co_await Yield(device, cost);
  co_return cancellation_.cancelled() ? CallCancelled() : absl::OkStatus();
}

Task<> Call::Yield(Device& device, int64_t cost) {
  const Clock::time_point start = Clock::now();
  bool refused = false;
  co_await Suspend([&](std::coroutine_handle<> resume) {
    const bool accepted =
        device.scheduler().Submit({.cost = cost,
                                   .priority = priority_,
                                   .cancellation = &cancellation_,
                                   .must_run = traffic_ != Method::Traffic::kTensors,
                                   .run = resume});
    if (!accepted) refused = true;
    return accepted;
  });
  if (refused) {
    co_return Error(Reason::kBusy, "the server is busy: ", runtime_.options.queue_limit,
                    " calls are waiting for a worker; retry");
  }
  waited_ += Clock::now() - start;
  co_return cancellation_.cancelled() ? CallCancelled() : absl::OkStatus();
}

Task<> Call::Acquire(Claim& claim) {
  const Clock::time_point start = Clock::now();
  co_await Suspend([&](std::coroutine_handle<> resume) {
    // Resuming on the thread that ends the wait would delay that thread's own response.
    return !claim.Acquire(cancellation_, [&scheduler = runtime_.scheduler, resume] {
      std::ignore =
          scheduler.Submit({.priority = Priority::kHigh, .must_run = true, .run = resume});
    });
  });
  waited_ += Clock::now() - start;
  co_return claim.status();
}

Task<> Call::Serve(std::string_view name, const Method& method) {
  traffic_ = method.traffic;
  if (traffic_ != Method::Traffic::kControl) member_.emplace(runtime_.workload);
  absl::Status status = co_await method.serve(*this);
  if (status.ok()) co_return status;
  if (member_ && !needs_gpu_memory_ && HasReason(status, Reason::kMemoryFull)) {
    // With no other call, all that is in use belongs to resident tensors, their caches included.
    const int64_t stored = runtime_.store.stats().bytes;
    const int64_t held = member_->alone() && stored > 0 ? runtime_.pool.stats().used : stored;
    status = ExplainShortage({.needed = memory_needed_,
                              .resident = held,
                              .limit = runtime_.pool.limit(),
                              .alone = member_->alone()});
  }
  const bool named = status.message().starts_with(absl::StrCat(name, ": "));
  co_return named ? status : WithContext(name, status);
}

void Call::Cancel() {
  cancellation_.Cancel();
  for (const auto& device : runtime_.devices.all()) device->scheduler().ExpediteCancelled();
  runtime_.store.WakeCancelled();
}

void Call::Conclude() {
  if (cancellation_.cancelled()) runtime_.store.Discard(stored_);
  runtime_.janitor.NoteActivity();
}

}  // namespace tensord
