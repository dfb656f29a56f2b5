#ifndef TENSORD_SERVER_RPC_SERVICES_H_
#define TENSORD_SERVER_RPC_SERVICES_H_

#include "absl/status/status.h"
#include "server/rpc/call.h"

namespace tensord {

// Fails if an op's row does not match its request message.
absl::Status AddOpService(Methods& methods);
void AddTensorService(Methods& methods);
void AddProgramService(Methods& methods);
void AddAdminService(Methods& methods);
void AddBenchmarkService(Methods& methods);
// Health and reflection.
void AddStandardServices(Methods& methods);

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_SERVICES_H_
