#ifndef TENSORD_CLIENT_CPP_INTERNAL_TRANSFER_H_
#define TENSORD_CLIENT_CPP_INTERNAL_TRANSFER_H_

// Moves one tensor of any size to or from the server.

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cpp/internal/session.h"
#include "client/cpp/options.h"
#include "client/cpp/value.h"

namespace tensord::inline client {

absl::StatusOr<Resident> Store(const Session& session, const Value& value,
                               const CallOptions& options, const Limits& limits);

// With `release`, success also frees the tensor.
absl::StatusOr<Value> Fetch(const Session& session, const Resident& resident, bool release,
                            const CallOptions& options, const Limits& limits);

// The client picks the handle of what a call may store, so that it can release the tensor even if
// the answer never arrives.
std::string RandomHandle();

// Does that, unless `status` shows that the server did not store the tensor.
void DiscardIfInDoubt(const Session& session, const absl::Status& status, std::string handle);

// Lets dropped tensors go first, if a call with these options may need their memory or handles.
void MakeRoom(const Session& session, const CallOptions& options, const Limits& limits);

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_INTERNAL_TRANSFER_H_
