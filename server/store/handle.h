#ifndef TENSORD_SERVER_STORE_HANDLE_H_
#define TENSORD_SERVER_STORE_HANDLE_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensord {

// 128 bits from the system's secure generator, so that no caller can guess another's.
std::string RandomHandle();

// Fails unless `handle` is 32 lowercase hexadecimal digits.
absl::Status CheckHandle(std::string_view handle);

// Fails unless `prefix` is a handle less its last 4 digits.
absl::Status CheckHandlePrefix(std::string_view prefix);

// The handles that `prefix` gives to `count` results.
absl::StatusOr<std::vector<std::string>> NumberedHandles(std::string_view prefix, size_t count);

absl::Status UnknownHandle(std::string_view handle);
absl::Status HandleInUse(std::string_view handle);

}  // namespace tensord

#endif  // TENSORD_SERVER_STORE_HANDLE_H_
