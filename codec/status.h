#ifndef TENSORD_CODEC_STATUS_H_
#define TENSORD_CODEC_STATUS_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace grpc {
class Status;
}  // namespace grpc

namespace tensord {

// Cut to 1 KiB and made valid UTF-8, since clients refuse messages that are large or malformed.
std::string SafeMessage(std::string_view message);

// The reason travels as a google.rpc.ErrorInfo of the domain "tensord", with the SafeMessage.
grpc::Status ToGrpcStatus(const absl::Status& status);

// Keeps the reason, for ReasonOf.
absl::Status FromGrpcStatus(const grpc::Status& status);

// Text from a request, for an error message: quoted, escaped and cut short.
std::string Quoted(std::string_view text);

}  // namespace tensord

#endif  // TENSORD_CODEC_STATUS_H_
