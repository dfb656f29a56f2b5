#include "codec/status.h"

#include <google/protobuf/unknown_field_set.h>
#include <grpcpp/support/status.h>
#include <utf8_validity.h>

#include <cstddef>

#include "absl/strings/escaping.h"
#include "kernels/core/error.h"

namespace tensord {
namespace {

// The google.rpc messages are written field by field: compiling them in would clash with a program
// that links its own copy.
using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

constexpr int kStatusCode = 1;
constexpr int kStatusMessage = 2;
constexpr int kStatusDetails = 3;
constexpr int kAnyTypeUrl = 1;
constexpr int kAnyValue = 2;
constexpr int kErrorInfoReason = 1;
constexpr int kErrorInfoDomain = 2;

constexpr std::string_view kErrorInfoUrl = "type.googleapis.com/google.rpc.ErrorInfo";
constexpr std::string_view kDomain = "tensord";
constexpr size_t kLongestMessage = 1024;
constexpr size_t kLongestQuote = 48;

std::string Serialize(const UnknownFieldSet& fields) {
  std::string bytes;
  return fields.SerializeToString(&bytes) ? bytes : "";
}

// The first length-delimited field of this number; empty when there is none.
std::string FindField(const std::string& message, int number) {
  UnknownFieldSet fields;
  if (!fields.ParseFromString(message)) return "";
  for (int i = 0; i < fields.field_count(); ++i) {
    const UnknownField& field = fields.field(i);
    if (field.number() == number && field.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
      return std::string(field.length_delimited());
    }
  }
  return "";
}

}  // namespace

std::string SafeMessage(std::string_view message) {
  // The remedy comes last, so a long message loses its middle.
  constexpr size_t kKept = kLongestMessage / 2 - 3;
  std::string safe =
      message.size() <= kLongestMessage
          ? std::string(message)
          : absl::StrCat(message.substr(0, kKept), " ... ", message.substr(message.size() - kKept));
  for (size_t at = 0;;) {
    at += utf8_range::SpanStructurallyValid(std::string_view(safe).substr(at));
    if (at == safe.size()) return safe;
    safe[at] = '?';
  }
}

grpc::Status ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  const auto code = static_cast<grpc::StatusCode>(status.code());
  const std::string message = SafeMessage(status.message());
  const std::string reason = ReasonOf(status);
  if (reason.empty()) return {code, message};

  UnknownFieldSet info;
  info.AddLengthDelimited(kErrorInfoReason, reason);
  info.AddLengthDelimited(kErrorInfoDomain, kDomain);
  UnknownFieldSet any;
  any.AddLengthDelimited(kAnyTypeUrl, kErrorInfoUrl);
  any.AddLengthDelimited(kAnyValue, Serialize(info));
  UnknownFieldSet details;
  details.AddVarint(kStatusCode, code);
  details.AddLengthDelimited(kStatusMessage, message);
  details.AddLengthDelimited(kStatusDetails, Serialize(any));
  return {code, message, Serialize(details)};
}

absl::Status FromGrpcStatus(const grpc::Status& status) {
  if (status.ok()) return absl::OkStatus();
  absl::Status result(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  const std::string any = FindField(status.error_details(), kStatusDetails);
  const std::string info = FindField(any, kAnyValue);
  if (FindField(any, kAnyTypeUrl) == kErrorInfoUrl &&
      FindField(info, kErrorInfoDomain) == kDomain) {
    SetReason(result, FindField(info, kErrorInfoReason));
  }
  return result;
}

std::string Quoted(std::string_view text) {
  return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kLongestQuote)),
                      text.size() > kLongestQuote ? "..." : "", "\"");
}

}  // namespace tensord
