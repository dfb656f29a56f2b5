#ifndef TENSORD_CLIENT_CLI_FORMATS_JSON_TEXT_H_
#define TENSORD_CLIENT_CLI_FORMATS_JSON_TEXT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "kernels/core/shape.h"
#include "nlohmann/json_fwd.hpp"

namespace tensord::cli {

using Json = nlohmann::json;

// Parses JSON as people and Python write it: bare words such as NaN, -Infinity, True, .5 and 1+2j
// become strings, as do integers that may not fit 64 bits. Refuses deep nesting and repeated keys.
absl::StatusOr<Json> ParseJson(std::string_view text);

// A list of integers that are not negative.
absl::StatusOr<Shape> SizesFromJson(const Json& list);

// A JSON string.
std::string JsonQuoted(std::string_view text);

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_FORMATS_JSON_TEXT_H_
