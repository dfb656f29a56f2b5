#ifndef TENSORD_SERVER_RPC_SURVEY_H_
#define TENSORD_SERVER_RPC_SURVEY_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace google::protobuf {
class Descriptor;
}  // namespace google::protobuf

namespace tensord {

// The most entries of any list in a request, apart from a tensor's elements.
inline constexpr int64_t kLongestList = 65536;

// Checks the lengths of a serialized message's lists, and estimates the memory that parsing it will
// add. Two bytes on the wire can become a hundred, so this must come before parsing.
absl::StatusOr<int64_t> SurveyMessage(const absl::Cord& bytes,
                                      const google::protobuf::Descriptor& type);

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_SURVEY_H_
