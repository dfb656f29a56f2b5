#ifndef TENSORD_CLIENT_CPP_INTERNAL_SESSION_H_
#define TENSORD_CLIENT_CPP_INTERNAL_SESSION_H_

#include <cstdint>
#include <memory>

#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "client/cpp/internal/channel.h"
#include "client/cpp/internal/lease_keeper.h"
#include "client/cpp/options.h"

namespace tensord::inline client {

// What the calls of one client share.
struct Session {
  Channel channel;
  std::shared_ptr<LeaseKeeper> keeper;
  // The most that the tensors of one request should take, and the most that they may.
  int64_t max_inline_bytes;
  int64_t max_operand_bytes;
  // Of tensors that live for one call. It matters only if this process dies meanwhile.
  double temporary_lease_seconds;
};

// Starts the clock of a call.
inline Limits LimitsOf(const CallOptions& options) {
  if (options.timeout == absl::InfiniteDuration()) return {.stop = options.stop};
  return {absl::Now() + options.timeout, options.stop};
}

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_INTERNAL_SESSION_H_
