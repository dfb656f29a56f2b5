#ifndef TENSORD_SERVER_STORE_HANDLE_H_
#define TENSORD_SERVER_STORE_HANDLE_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tensord {

// 128 bits from the system's secure generator, so that no caller can guess another's.
std::string RandomHandle();

// Fails unless `handle` is 32 lowercase hexadecimal digits.
absl::Status CheckHandle(std::string_view handle);

absl::Status UnknownHandle(std::string_view handle);

}  // namespace tensord

#endif  // TENSORD_SERVER_STORE_HANDLE_H_
