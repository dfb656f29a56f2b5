// How a call reads a message: it waits for room, and then for the time and memory to parse it.

#include <google/protobuf/message.h>

#include <algorithm>
#include <utility>

#include "codec/transport.h"
#include "kernels/core/error.h"
#include "server/heap.h"
#include "server/rpc/call.h"
#include "server/rpc/inflate.h"
#include "server/rpc/survey.h"

namespace tensord {
namespace {

// Roughly, for the scheduler.
constexpr int64_t kCopiedBytesPerNanosecond = 8;
constexpr int64_t kParsedBytesPerNanosecond = 1;
constexpr int64_t kInflatedByteCost = 4;

// A message this short holds nothing slow, and parses to no more than kTinyBytes or so.
constexpr int64_t kLargestUnsurveyed = 1024;

// The chunks of an upload need no slot for as long as they stay this small.
constexpr int64_t kLargestPlainChunk = int64_t{4} << 20;

absl::Status ParseNow(const absl::Cord& bytes, Call::Message& message) {
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "the request is not a valid ", message.GetTypeName());
}

int64_t Length(const absl::Cord& bytes) { return static_cast<int64_t>(bytes.size()); }

}  // namespace

Task<> Call::ReadRequest(Message& request) {
  CO_ASSIGN_OR_RETURN(const bool present, co_await Read(request));
  co_return present ? absl::OkStatus() : Error(Reason::kInvalidArgument, "the call has no request");
}

Task<absl::StatusOr<bool>> Call::Read(Message& message) {
  DropMessage();
  runtime_.admission.Park(account_, /*on_client=*/true);
  const bool gated = traffic_ != Method::Traffic::kControl && next_read_gated_;
  co_await Suspend([&](std::coroutine_handle<> resume) {
    ticket_.wake = resume;
    return !runtime_.intake.BeginRead(ticket_, gated, cancellation_);
  });
  Received received;
  absl::Status status = ticket_.verdict;
  if (status.ok()) {
    status = co_await Receive(received);
    status.Update(runtime_.intake.EndRead(ticket_, Length(received.bytes)));
  }
  runtime_.admission.Unpark(account_);
  ForgetTurn();
  has_message_ = Length(received.bytes) > IntakePolicy::kSmallBytes;
  CO_RETURN_IF_ERROR(status);
  if (!received.present) co_return false;
  if (open_to_strangers_ && Length(received.bytes) > kLargestUnsurveyed) {
    co_return Error(Reason::kInvalidArgument, "the request is not a valid ", message.GetTypeName(),
                    ": it is over ", FormatBytes(kLargestUnsurveyed));
  }
  next_read_gated_ = Length(received.bytes) > kLargestPlainChunk;
  if (received.compressed) {
    CO_RETURN_IF_ERROR(co_await Decompress(received.bytes));
  }
  CO_RETURN_IF_ERROR(co_await Parse(std::move(received.bytes), message, parsed_));
  co_return true;
}

Task<absl::StatusOr<bool>> Call::ReadWhenReady(Message& message) {
  Scheduler::NoteWorkDone();
  DropMessage();
  LetGo();
  member_.reset();
  priority_ = Priority::kNormal;
  const absl::StatusOr<bool> present = co_await Read(message);
  member_.emplace(runtime_.workload);
  co_return present;
}

Task<> Call::Parse(absl::Cord bytes, Message& message, Hold& hold) {
  if (Length(bytes) <= kLargestUnsurveyed) co_return ParseNow(bytes, message);
  co_return co_await ParseLarge(std::move(bytes), message, hold);
}

void Call::DropMessage() {
  inflated_ = {};
  parsed_ = {};
  inner_ = {};
  if (std::exchange(has_message_, false)) runtime_.intake.End(ticket_);
}

Task<> Call::MakeRoomForMessage(int64_t bytes, Hold& hold) {
  if (bytes <= MemoryPolicy::kTinyBytes) co_return absl::OkStatus();
  if (traffic_ == Method::Traffic::kTensors) {
    CO_ASSIGN_OR_RETURN(hold, co_await Charge(bytes, Growth::kMore));
    co_return absl::OkStatus();
  }
  // These calls must not wait for the memory of tensors.
  if (bytes > kMaxRequestBytes) {
    co_return Error(Reason::kInvalidArgument, "the request would take ", FormatBytes(bytes),
                    " to parse, over the limit of ", FormatBytes(kMaxRequestBytes),
                    "; split the call");
  }
  has_message_ = true;
  co_return runtime_.intake.Extend(ticket_, bytes);
}

Task<> Call::Decompress(absl::Cord& bytes) {
  const int64_t limit = open_to_strangers_ ? kLargestUnsurveyed : kMaxRequestBytes;
  const int64_t most = std::min(Length(bytes) * kGreatestInflation, limit);
  CO_RETURN_IF_ERROR(co_await MakeTimeFor(most * kInflatedByteCost));
  CO_ASSIGN_OR_RETURN(const int64_t size, InflatedSize(bytes, limit));
  CO_RETURN_IF_ERROR(co_await MakeRoomForMessage(size, inflated_));
  CO_ASSIGN_OR_RETURN(bytes, Inflate(bytes));
  co_return absl::OkStatus();
}

Task<> Call::ParseLarge(absl::Cord bytes, Message& message, Hold& hold) {
  const int64_t size = Length(bytes);
  CO_RETURN_IF_ERROR(co_await MakeTimeFor(size / kCopiedBytesPerNanosecond));
  CO_ASSIGN_OR_RETURN(const int64_t parsed_size, SurveyMessage(bytes, *message.GetDescriptor()));
  CO_RETURN_IF_ERROR(co_await MakeTimeFor(parsed_size / kParsedBytesPerNanosecond));
  CO_RETURN_IF_ERROR(co_await MakeRoomForMessage(parsed_size, hold));
  Hold flat;
  if (parsed_size >= kLargeListBytes && traffic_ == Method::Traffic::kTensors) {
    // From one block, protobuf sizes each list once. From many it grows the list by doubling, which
    // with the blocks takes up to three times the list's memory.
    CO_RETURN_IF_ERROR(co_await MakeRoomForMessage(size, flat));
    bytes.Flatten();
    TrimHeap();
  }
  const absl::Status status = ParseNow(bytes, message);
  bytes.Clear();
  co_return status;
}

}  // namespace tensord
