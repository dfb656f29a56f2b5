#ifndef TENSORD_SERVER_RPC_INFLATE_H_
#define TENSORD_SERVER_RPC_INFLATE_H_

// Compressed requests. gRPC would inflate each on an RPC thread as soon as it arrived, to as much
// as a thousand times its size, before the server could find room for it.

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace tensord {

// The most that one compressed byte becomes.
inline constexpr int64_t kGreatestInflation = 1032;

// The size of a gzip or zlib stream's contents. It keeps none of them, and fails past `limit`.
absl::StatusOr<int64_t> InflatedSize(const absl::Cord& compressed, int64_t limit);

// For a stream that passed InflatedSize.
absl::StatusOr<absl::Cord> Inflate(const absl::Cord& compressed);

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_INFLATE_H_
