#ifndef TENSORD_CLIENT_CLI_FORMATS_SAFETENSORS_H_
#define TENSORD_CLIENT_CLI_FORMATS_SAFETENSORS_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/cli/files.h"
#include "client/cpp/value.h"

namespace tensord::cli {

// The format has no magic number, but no text file starts like it.
bool LooksLikeSafetensors(std::string_view bytes);

// Shares the file's bytes. `name` may be left out if the file holds one tensor.
absl::StatusOr<Dense> ReadSafetensors(const FileBytes& file,
                                      const std::optional<std::string>& name);

// Dense tensors of any dtype but complex128, under the names "0", "1" and so on.
void WriteSafetensors(std::span<const Value> tensors, Sink& sink);

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_FORMATS_SAFETENSORS_H_
