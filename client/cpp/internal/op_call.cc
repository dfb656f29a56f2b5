#include "client/cpp/internal/op_call.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/cpp/internal/host_pool.h"
#include "client/cpp/internal/program_state.h"
#include "client/cpp/internal/transfer.h"
#include "kernels/core/error.h"

namespace tensord::inline client {
namespace {

// Below this, a round trip of its own costs more than the operand's bytes.
constexpr int64_t kWorthUploading = int64_t{64} << 10;

// An upper bound of what an operand adds to a request besides its elements.
int64_t FramingBytes(const Shape& shape) { return 96 + 10 * std::ssize(shape); }

int64_t InlineBytes(const Value& value) {
  if (const Dense* dense = value.dense()) {
    return SaturatingAdd(dense->size_bytes(), FramingBytes(dense->shape()));
  }
  const Sparse* sparse = value.sparse();
  return sparse == nullptr ? 0 : sparse->size_bytes() + FramingBytes(sparse->shape());
}

}  // namespace

OpCall::OpCall(const Session& session, const OpSchema& op, Arguments arguments,
               const CallOptions& options, const Limits& limits)
    : session_(session),
      op_(op),
      arguments_(std::move(arguments)),
      options_(options),
      limits_(limits),
      argument_status_(CheckArguments(op, arguments_)) {
  bool any_resident = op.program != nullptr && !op.program->residents.empty();
  std::vector<NamedOperand> operands;
  for (Argument& argument : arguments_) {
    for (Value& value : OperandsIn(argument)) {
      any_resident |= value.resident() != nullptr;
      const int64_t bytes = InlineBytes(value);
      if (bytes > 0) operands.push_back({argument.name, &value, bytes});
    }
  }
  keep_ = options.keep.value_or(options.out.empty() && (any_resident || !options.handles.empty()));
  if (argument_status_.ok()) ChooseLargeOperands(std::move(operands));
}

void OpCall::ChooseLargeOperands(std::vector<NamedOperand> operands) {
  int64_t total = 0;
  for (const NamedOperand& operand : operands) total = SaturatingAdd(total, operand.bytes);
  if (total <= session_.max_inline_bytes) return;
  std::ranges::sort(operands, std::greater(), &NamedOperand::bytes);
  for (const NamedOperand& operand : operands) {
    const bool is_large = operand.bytes >= std::min(kWorthUploading, session_.max_inline_bytes);
    if (total <= (is_large ? session_.max_inline_bytes : session_.max_operand_bytes)) break;
    large_operands_.push_back(operand);
    total -= operand.bytes;
  }
}

absl::Status OpCall::UploadLargeOperands() {
  for (const NamedOperand& operand : large_operands_) {
    const CallOptions temporary = {.device = options_.device,
                                   .lease = absl::Seconds(session_.temporary_lease_seconds),
                                   .progress = options_.progress};
    const absl::StatusOr<Resident> stored = Store(session_, *operand.value, temporary, limits_);
    if (!stored.ok()) return WithContext(op_.name, WithContext(operand.name, stored.status()));
    *operand.value = *stored;
  }
  return absl::OkStatus();
}

absl::Status OpCall::Encode() {
  ABSL_RETURN_IF_ERROR(argument_status_);
  ABSL_ASSIGN_OR_RETURN(request_, EncodeRequest(op_, arguments_, options_, Encoding::kRaw));
  if (!options_.out.empty()) return absl::OkStatus();
  v1::CallOptions& options = *request_.options;
  options.set_keep(keep_);
  if (!keep_) {
    options.set_keep_if_large(true);
    // Thousands of small results are better sent at once than fetched one by one.
    const bool prefers_inline = op_.returns_list && session_.max_inline_bytes >= kWorthUploading;
    options.set_max_inline_bytes(prefers_inline ? session_.max_operand_bytes
                                                : session_.max_inline_bytes);
    options.set_lease_seconds(session_.temporary_lease_seconds);
  }
  // The server releases results that it could not deliver. A handle of our own also covers an
  // answer that crosses a cancel on the wire.
  const bool may_break_off = limits_.stop.stop_possible() || limits_.has_deadline();
  if ((keep_ || may_break_off) && options_.handles.empty()) {
    picked_handle_ = RandomHandle();
    if (op_.returns_list) {
      picked_handle_ = picked_handle_.substr(0, LeaseKeeper::kPrefixDigits);
      options.set_handle_prefix(picked_handle_);
    } else {
      options.add_handles(picked_handle_);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<CallResult> OpCall::Run() {
  ABSL_RETURN_IF_ERROR(UploadLargeOperands());
  ABSL_RETURN_IF_ERROR(Encode());
  MakeRoom(session_, options_, limits_);
  return Finish(session_.channel.Call(op_.method, *request_.message, response_, limits_));
}

void OpCall::Start(absl::AnyInvocable<void(absl::Status)> done) {
  if (absl::Status status = Encode(); !status.ok()) {
    done(std::move(status));
    return;
  }
  // `done` may destroy this object before Start returns.
  const Channel channel = session_.channel;
  const OpRequest request = std::move(request_);
  channel.Start(op_.method, *request.message, response_, limits_, std::move(done));
}

bool OpCall::must_download() const {
  return !keep_ && options_.out.empty() &&
         std::ranges::any_of(response_.outputs(), &v1::Tensor::has_resident);
}

absl::StatusOr<Value> OpCall::DecodeOutput(int index) const {
  const v1::Tensor& output = response_.outputs(index);
  if (!output.has_resident()) {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, DecodeTensor(output, HostPool()));
    return Value(tensor);
  }
  ABSL_ASSIGN_OR_RETURN(ResidentInfo info, DecodeResident(output.resident()));
  if (index >= std::ssize(options_.out)) return Value(Resident(std::move(info), session_.keeper));
  options_.out[index].tensor.Update(info);
  return Value(options_.out[index].tensor);
}

bool OpCall::IsForgotten(const absl::Status& status) const {
  return op_.program != nullptr && HasReason(status, Reason::kUnknownProgram);
}

absl::Status OpCall::RegisterAndRepeat() {
  v1::RegisterRequest request;
  *request.mutable_program() = op_.program->message;
  v1::RegisterResponse response;
  ABSL_RETURN_IF_ERROR(session_.channel.Call(kRegisterMethod, request, response, limits_));
  ABSL_RETURN_IF_ERROR(Encode());
  return session_.channel.Call(op_.method, *request_.message, response_, limits_);
}

absl::StatusOr<CallResult> OpCall::Finish(absl::Status status) {
  if (IsForgotten(status)) status = RegisterAndRepeat();
  // Uploaded operands make room for the results.
  arguments_.clear();
  if (!picked_handle_.empty()) DiscardIfInDoubt(session_, status, picked_handle_);
  ABSL_RETURN_IF_ERROR(status);
  if (!op_.returns_list && response_.outputs_size() != 1) {
    return absl::InternalError(absl::StrCat(op_.name, ": the server sent ",
                                            response_.outputs_size(), " results instead of one"));
  }
  CallResult result = {.device = response_.device(),
                       .queue_time = absl::Nanoseconds(response_.queue_nanos()),
                       .compute_time = absl::Nanoseconds(response_.compute_nanos()),
                       .copy_time = absl::Nanoseconds(response_.copy_nanos())};
  for (int index = 0; index < response_.outputs_size(); ++index) {
    ABSL_ASSIGN_OR_RETURN(result.outputs.emplace_back(), DecodeOutput(index));
  }
  if (!must_download()) return result;
  for (Value& output : result.outputs) {
    if (output.resident() == nullptr) continue;
    ABSL_ASSIGN_OR_RETURN(output,
                          Fetch(session_, *output.resident(), /*release=*/true, options_, limits_));
  }
  return result;
}

}  // namespace tensord::inline client
