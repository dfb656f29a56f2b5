#ifndef TENSORD_TESTS_CODEC_MESSAGES_H_
#define TENSORD_TESTS_CODEC_MESSAGES_H_

// Helpers for tests that handle messages and statuses.

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "kernels/core/error.h"

namespace tensord {

template <typename Message>
Message FromText(std::string_view text) {
  Message message;
  CHECK(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

inline std::string ToText(const google::protobuf::Message& message) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  printer.SetUseShortRepeatedPrimitives(true);
  std::string text;
  CHECK(printer.PrintToString(message, &text));
  return text;
}

// A message that equals the one in this text format.
MATCHER_P(IsMessage, text, text) {
  *result_listener << ToText(arg);
  return ToText(arg) == ToText(FromText<std::remove_cvref_t<decltype(arg)>>(text));
}

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER(Succeeds, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).ok();
}

// An error with this reason and its code, whose message contains `words`.
MATCHER_P2(FailsWith, reason, words, absl::StrCat(ReasonName(reason), " with: ", words)) {
  const absl::Status status = StatusOf(arg);
  *result_listener << status;
  return HasReason(status, reason) && status.code() == MakeError(reason, "").code() &&
         status.message().find(words) != std::string_view::npos;
}

// The memory of these numbers.
template <typename T>
std::string BytesOf(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

}  // namespace tensord

#endif  // TENSORD_TESTS_CODEC_MESSAGES_H_
