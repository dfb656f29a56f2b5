#ifndef TENSORD_SERVER_RPC_FIELDS_H_
#define TENSORD_SERVER_RPC_FIELDS_H_

// The request and response fields that several services share.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "codec/tensor.h"
#include "codec/transport.h"
#include "server/rpc/call.h"
#include "server/rpc/op_binding.h"
#include "tensord/v1/call.pb.h"

namespace tensord {

absl::StatusOr<Priority> DecodePriority(v1::Priority priority);

// Adds a read for each reference. Fails if one is a name, which has a meaning only in a program.
absl::Status AddReads(const OpArguments& arguments, Claim& claim);

// Puts the reads of a granted claim in the places of the references that they were made for.
absl::Status TakeResidents(Claim& claim, const Devices& devices, OpArguments& arguments);

absl::StatusOr<Store::Duration> DecodeLease(double seconds);

// The `lease_seconds` of a message, or else the server's.
template <typename Message>
absl::StatusOr<Store::Duration> LeaseOf(const Message& message, const Runtime& runtime) {
  return DecodeLease(message.has_lease_seconds() ? message.lease_seconds()
                                                 : runtime.options.lease_seconds);
}

// The `if_version` of a message.
template <typename Message>
std::optional<int64_t> IfVersionOf(const Message& message) {
  return message.has_if_version() ? std::optional(message.if_version()) : std::nullopt;
}

void DescribeRecord(const Store::Record& record, const Runtime& runtime, v1::Resident& message);

// How a caller takes tensors inline.
struct InlineFormat {
  Encoding encoding;
  int64_t max_bytes;

  // From the `encoding` and `max_inline_bytes` of a message.
  template <typename Message>
  static absl::StatusOr<InlineFormat> Of(const Message& message, Encoding default_encoding) {
    return Decode(
        message.encoding(), default_encoding,
        message.has_max_inline_bytes() ? message.max_inline_bytes() : kDefaultMaxInlineBytes);
  }
  static absl::StatusOr<InlineFormat> Decode(v1::Encoding encoding, Encoding default_encoding,
                                             int64_t max_bytes);

  // What the tensors take at least, known before their elements are.
  int64_t LeastBytes(std::span<const Tensor> tensors) const;

  // kResultNotInline. `remedy` is the alternative to raising the limit.
  absl::Status TooLarge(int64_t bytes, std::string_view remedy) const;
};

// The most that decoding an inline tensor takes from `pool`.
int64_t DecodingBytes(const v1::Tensor& message, const MemoryPool& pool);

// Fills an empty `arguments` once there is memory, and gives the Hold of the inline operands. The
// call keeps `other_items` handles and targets besides.
Task<absl::StatusOr<Hold>> DecodeOperands(Call& call, const OpBinding& binding,
                                          const OpBinding::Message& request, OpArguments& arguments,
                                          int64_t other_items = 0);

// Moves the call to a thread that has time to encode `tensors`, and counts the memory that number
// lists take.
Task<absl::StatusOr<Hold>> PrepareToEncode(Call& call, std::span<const Tensor> tensors,
                                           Encoding encoding);

// One version of a tensor. While it lives, writers copy the tensor instead of waiting.
struct Snapshot {
  Store::Record record;
  Store::Receipt receipt;
};

Task<absl::StatusOr<Snapshot>> TakeSnapshot(Call& call, const std::string& handle,
                                            std::optional<int64_t> if_version);

// Fills `message` with the value of a resident tensor, and counts its memory until that is sent.
Task<> EncodeResident(Call& call, const std::string& handle, InlineFormat format,
                      v1::Tensor& message);

// Store::Insert, once there is memory for the bookkeeping.
Task<absl::StatusOr<Store::Receipt>> KeepTensors(Call& call, std::vector<Tensor> tensors,
                                                 std::span<const std::string> handles,
                                                 Store::Duration lease, Store::Visitor stored);

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_FIELDS_H_
