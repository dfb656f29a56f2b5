#ifndef TENSORD_CLIENT_CLI_FORMATS_JSON_H_
#define TENSORD_CLIENT_CLI_FORMATS_JSON_H_

// Tensors as JSON; docs/cli.md has the forms.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/files.h"
#include "client/cpp/schema.h"
#include "client/cpp/value.h"

namespace tensord::cli {

// `dtype` is for numbers that name none. `selector` picks among the outputs of a saved result.
absl::StatusOr<Value> ReadJson(std::string_view text, std::optional<DType> dtype = std::nullopt,
                               const std::optional<std::string>& selector = std::nullopt);

// ReadJson reads these back exactly. A result is one whole line.
void WriteJson(const CallResult& result, Sink& sink);
void WriteJson(const ResidentInfo& info, Sink& sink);

// The flags and their values that make the example request in an op's comment.
std::vector<std::string> ExampleFlags(const OpSchema& op);

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_FORMATS_JSON_H_
