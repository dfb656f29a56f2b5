#ifndef TENSORD_SERVER_SIZES_H_
#define TENSORD_SERVER_SIZES_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace tensord {

// The bytes in a size such as "4096", "512MiB", "1.5 GB" or "8Gi". Units without an i are decimal.
std::optional<int64_t> ParseSize(std::string_view text);

}  // namespace tensord

#endif  // TENSORD_SERVER_SIZES_H_
