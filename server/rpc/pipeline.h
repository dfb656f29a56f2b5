#ifndef TENSORD_SERVER_RPC_PIPELINE_H_
#define TENSORD_SERVER_RPC_PIPELINE_H_

#include "server/rpc/call.h"

namespace tensord {

// ProgramService's Pipeline.
Task<> ServePipeline(Call& call);

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_PIPELINE_H_
