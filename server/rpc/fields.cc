#include "server/rpc/fields.h"

#include <algorithm>
#include <chrono>

#include "absl/status/status_macros.h"
#include "codec/lists.h"
#include "kernels/core/error.h"
#include "server/rpc/relocate.h"

namespace tensord {
namespace {

// Protobuf messages end at 2 GiB.
constexpr int64_t kLargestResponse = (int64_t{2} << 30) - (int64_t{1} << 20);

// Rough nanoseconds to encode, for the scheduler.
constexpr int64_t kTensorCost = 500;
constexpr int64_t kListEntryCost = 4;

// Once in the message, and once serialized.
constexpr int64_t kListEntryBytes = 16;

// About what a call keeps for each operand, target and handle that it names.
constexpr int64_t kItemBytes = 768;

// Narrow indices are widened into a second buffer.
int64_t PartBytes(const v1::Dense& message, bool is_index, const MemoryPool& pool) {
  // Decoding refuses a dtype that is wrong, and lists that name none have 8 bytes a number.
  const DType dtype = message.dtype() == v1::DTYPE_UNSPECIFIED
                          ? DType::kInt64
                          : DecodeDType(message.dtype()).value_or(DType::kInt64);
  const int64_t numbers =
      int64_t{message.values_size()} + message.int_values_size() + message.uint_values_size();
  const int64_t bytes = static_cast<int64_t>(message.data().size()) +
                        numbers * SizeOf(dtype) / NumbersPerElement(dtype);
  const bool widened = is_index && SizeOf(dtype) < 8;
  return pool.Footprint(bytes) + (widened ? pool.Footprint(bytes / SizeOf(dtype) * 8) : 0);
}

}  // namespace

absl::StatusOr<Priority> DecodePriority(v1::Priority priority) {
  if (!v1::Priority_IsValid(priority)) {
    return Error(Reason::kInvalidArgument, "unknown priority ", static_cast<int>(priority));
  }
  if (priority == v1::PRIORITY_HIGH) return Priority::kHigh;
  return priority == v1::PRIORITY_LOW ? Priority::kLow : Priority::kNormal;
}

absl::Status AddReads(const OpArguments& arguments, Claim& claim) {
  for (const OpArguments::Reference& reference : arguments.references) {
    if (reference.is_ref) {
      return Error(Reason::kInvalidArgument, reference.field,
                   " is a ref, which only a step of Run can have; use a resident tensor's handle");
    }
    claim.AddRead({reference.field, reference.handle});
  }
  return absl::OkStatus();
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

int64_t DecodingBytes(const v1::Tensor& message, const MemoryPool& pool) {
  if (message.has_dense()) return PartBytes(message.dense(), /*is_index=*/false, pool);
  if (!message.has_sparse()) return 0;
  const v1::Sparse& sparse = message.sparse();
  int64_t bytes = PartBytes(sparse.values(), /*is_index=*/false, pool);
  for (const v1::Dense* part : {&sparse.indices(), &sparse.row_offsets(), &sparse.columns()}) {
    bytes += PartBytes(*part, /*is_index=*/true, pool);
  }
  return bytes;
}

Task<absl::StatusOr<Hold>> DecodeOperands(Call& call, const OpBinding& binding,
                                          const OpBinding::Message& request, OpArguments& arguments,
                                          int64_t other_items) {
  const Device& host = call.runtime().devices.cpu();
  int64_t bytes = 0;
  int64_t items = other_items;
  binding.ForEachTensor(request, [&](const v1::Tensor& tensor) {
    bytes += DecodingBytes(tensor, host.pool());
    ++items;
  });
  if (items * kItemBytes > MemoryPolicy::kTinyBytes) {
    CO_ASSIGN_OR_RETURN(Hold lists, co_await call.Charge(items * kItemBytes, Growth::kMore));
    call.KeepUntilSent(std::move(lists));
  }
  const auto decode = [&] {
    arguments.Clear();
    return binding.Decode(request, host.pool(), arguments);
  };
  if (bytes == 0) {
    CO_RETURN_IF_ERROR(decode());
    co_return Hold();
  }
  CO_ASSIGN_OR_RETURN(Hold hold, co_await call.Reserve(host, bytes, Growth::kMore, decode));
  // Narrow indices are gone again.
  if (bytes > MemoryPolicy::kTinyBytes) hold.Resize(arguments.inline_bytes);
  co_return hold;
}

Task<absl::StatusOr<Hold>> PrepareToEncode(Call& call, std::span<const Tensor> tensors,
                                           Encoding encoding) {
  int64_t entries = 0;
  for (const Tensor& tensor : tensors) {
    if (encoding == Encoding::kLists) entries += ListLength(tensor);
  }
  CO_RETURN_IF_ERROR(
      co_await call.MakeTimeFor(std::ssize(tensors) * kTensorCost + entries * kListEntryCost));
  if (entries == 0) co_return Hold();
  co_return co_await call.Charge(entries * kListEntryBytes, Growth::kLast);
}

Task<absl::StatusOr<Snapshot>> TakeSnapshot(Call& call, const std::string& handle,
                                            std::optional<int64_t> if_version) {
  Claim claim(call.store());
  claim.AddRead({"handle", handle, if_version});
  CO_RETURN_IF_ERROR(co_await call.Acquire(claim));
  Snapshot snapshot = {claim.TakeRead(0), claim.ReceiptOfRead(0)};
  CO_RETURN_IF_ERROR(call.runtime().devices.CheckAlive(snapshot.record.tensor));
  co_return snapshot;
}

Task<> EncodeResident(Call& call, const std::string& handle, InlineFormat format,
                      v1::Tensor& message) {
  constexpr std::string_view kRemedy = "use Download";
  CO_ASSIGN_OR_RETURN(Snapshot snapshot, co_await TakeSnapshot(call, handle, {}));
  const std::span<Tensor> tensors(&snapshot.record.tensor, 1);
  const int64_t least = format.LeastBytes(tensors);
  if (least > format.max_bytes) co_return format.TooLarge(least, kRemedy);
  const Growth growth = format.encoding == Encoding::kLists ? Growth::kMore : Growth::kLast;
  CO_ASSIGN_OR_RETURN(Relocation moved,
                      co_await Relocate(call, tensors, call.runtime().devices.cpu(), growth));
  CO_ASSIGN_OR_RETURN(Hold lists, co_await PrepareToEncode(call, tensors, format.encoding));
  EncodeTensor(tensors[0], format.encoding, message);
  const auto bytes = static_cast<int64_t>(message.ByteSizeLong());
  if (bytes > format.max_bytes) co_return format.TooLarge(bytes, kRemedy);
  call.KeepUntilSent(std::move(format.encoding == Encoding::kLists ? lists : moved.hold));
  call.KeepCounted(snapshot.record);
  co_return absl::OkStatus();
}

Task<absl::StatusOr<Store::Receipt>> KeepTensors(Call& call, std::vector<Tensor> tensors,
                                                 std::span<const std::string> handles,
                                                 Store::Duration lease, Store::Visitor stored) {
  CO_RETURN_IF_ERROR(call.CheckMayWrite());
  Runtime& runtime = call.runtime();
  absl::StatusOr<Store::Receipt> receipt;
  const auto insert = [&] {
    return (receipt = call.store().Insert(tensors, handles, lease, stored)).status();
  };
  const int64_t bytes = std::ssize(tensors) * Store::kEntryBytes;
  CO_RETURN_IF_ERROR(
      (co_await call.Reserve(runtime.devices.cpu(), bytes, Growth::kLast, insert)).status());
  co_return receipt;
}

}  // namespace tensord
