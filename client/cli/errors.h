#ifndef TENSORD_CLIENT_CLI_ERRORS_H_
#define TENSORD_CLIENT_CLI_ERRORS_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "codec/status.h"
#include "kernels/core/error.h"

namespace tensord::cli {

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return Error(Reason::kInvalidArgument, parts...);
}

// `result`, with "context: " before its error.
template <typename T>
absl::StatusOr<T> InContext(std::string_view context, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return WithContext(context, result.status());
}

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_ERRORS_H_
