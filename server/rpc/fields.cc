#include "server/rpc/fields.h"

#include <algorithm>
#include <chrono>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

// Protobuf messages end at 2 GiB.
constexpr int64_t kLargestResponse = (int64_t{2} << 30) - (int64_t{1} << 20);

// Rough nanoseconds to encode, for the scheduler.
constexpr int64_t kTensorCost = 500;
constexpr int64_t kListEntryCost = 4;

// Once in the message, and once serialized.
constexpr int64_t kListEntryBytes = 16;

}  // namespace

absl::StatusOr<Priority> DecodePriority(v1::Priority priority) {
  if (!v1::Priority_IsValid(priority)) {
    return Error(Reason::kInvalidArgument, "unknown priority ", static_cast<int>(priority));
  }
  if (priority == v1::PRIORITY_HIGH) return Priority::kHigh;
  return priority == v1::PRIORITY_LOW ? Priority::kLow : Priority::kNormal;
}

absl::Status TakeResidents(Claim& claim, const Devices& devices, OpArguments& arguments) {
  for (size_t i = 0; i < arguments.references.size(); ++i) {
    const Tensor tensor = claim.TakeRead(i).tensor;
    const OpArguments::Reference& reference = arguments.references[i];
    ABSL_RETURN_IF_ERROR(WithContext(reference.field, devices.CheckAlive(tensor)));
    *reference.place = ToOperand(tensor);
  }
  return absl::OkStatus();
}

absl::StatusOr<Store::Duration> DecodeLease(double seconds) {
  if (seconds > 0 && seconds <= kLongestLeaseSeconds) {
    return std::max(Store::Duration(1),
                    std::chrono::round<Store::Duration>(std::chrono::duration<double>(seconds)));
  }
  return Error(Reason::kInvalidArgument, "lease_seconds must be above 0 and at most ",
               kLongestLeaseSeconds, ", not ", seconds);
}

void DescribeRecord(const Store::Record& record, const Runtime& runtime, v1::Resident& message) {
  message.set_handle(record.handle);
  DescribeTensor(record.tensor, message);
  message.set_version(record.version);
  message.set_device(runtime.devices.Holding(record.tensor).name());
  message.set_lease_seconds(std::chrono::duration<double>(record.lease).count());
}

absl::StatusOr<InlineFormat> InlineFormat::Decode(v1::Encoding encoding, Encoding default_encoding,
                                                  int64_t max_bytes) {
  if (!v1::Encoding_IsValid(encoding)) {
    return Error(Reason::kInvalidArgument, "unknown encoding ", static_cast<int>(encoding));
  }
  if (max_bytes < 0) {
    return Error(Reason::kInvalidArgument, "max_inline_bytes is ", max_bytes,
                 ", which is negative");
  }
  InlineFormat format = {default_encoding, std::min(max_bytes, kLargestResponse)};
  if (encoding == v1::ENCODING_RAW) format.encoding = Encoding::kRaw;
  if (encoding == v1::ENCODING_LISTS) format.encoding = Encoding::kLists;
  return format;
}

int64_t InlineFormat::LeastBytes(std::span<const Tensor> tensors) const {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) {
    bytes = SaturatingAdd(bytes, LeastEncodedBytes(tensor, encoding));
  }
  return bytes;
}

absl::Status InlineFormat::TooLarge(int64_t bytes, std::string_view remedy) const {
  return Error(
      Reason::kResultNotInline, "the response needs at least ", bytes, " bytes (",
      FormatBytes(bytes), "), but max_inline_bytes is ", max_bytes, "; ", remedy,
      bytes < kLargestResponse ? ", or raise max_inline_bytes and the client's receive limit" : "");
}

Task<absl::StatusOr<std::shared_ptr<Buffer>>> PrepareToEncode(Call& call,
                                                              std::span<const Tensor> tensors,
                                                              Encoding encoding) {
  int64_t entries = 0;
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) {
    if (encoding == Encoding::kLists) entries += ListLength(tensor);
    bytes += SizeBytes(tensor);
  }
  CO_RETURN_IF_ERROR(
      co_await call.MakeTimeFor(std::ssize(tensors) * kTensorCost + entries * kListEntryCost));
  if (entries == 0) co_return nullptr;
  call.set_memory_needed(bytes + entries * kListEntryBytes);
  co_return call.runtime().pool.Charge(entries * kListEntryBytes);
}

}  // namespace tensord
