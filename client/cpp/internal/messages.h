#ifndef TENSORD_CLIENT_CPP_INTERNAL_MESSAGES_H_
#define TENSORD_CLIENT_CPP_INTERNAL_MESSAGES_H_

// The client's own types to and from messages. Tensors go through the codec.

#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "client/cpp/options.h"
#include "client/cpp/schema.h"
#include "codec/tensor.h"
#include "tensord/v1/call.pb.h"
#include "tensord/v1/program_service.pb.h"

namespace tensord::inline client {

struct OpRequest {
  std::unique_ptr<google::protobuf::Message> message;
  // Inside `message`.
  v1::CallOptions* options = nullptr;
};

// Checks names and types against the op, and gives plain numbers their parameter's type.
absl::Status CheckArguments(const OpSchema& op, Arguments& arguments);

// `arguments` have passed CheckArguments. Results are kept only if `options.keep` says so.
absl::StatusOr<OpRequest> EncodeRequest(const OpSchema& op, const Arguments& arguments,
                                        const CallOptions& options, Encoding encoding);

// Fills in the op and the request of a step. Stand-ins must be `maker`'s; `as_refs` says that they
// are names, not handles.
absl::Status EncodeStep(const OpSchema& op, const Arguments& arguments, const CallOptions& options,
                        uint64_t maker, bool as_refs, v1::Step& step);

void EncodeOptions(const CallOptions& options, v1::CallOptions& message);

// The tensors and numbers that an argument holds.
std::span<Value> OperandsIn(Argument& argument);

absl::Status EncodeValue(const Value& value, Encoding encoding, v1::Tensor& message);
void EncodeTarget(const Target& target, v1::Target& message);
Storage DecodeStorage(v1::Layout layout);
absl::StatusOr<ResidentInfo> DecodeResident(const v1::Resident& message);

// A copy of bytes that lack an owner. gRPC may hold a message after a cancelled call has returned,
// when the caller is free to destroy what it lent.
absl::Cord OwnedCopy(const absl::Cord& bytes);

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_INTERNAL_MESSAGES_H_
