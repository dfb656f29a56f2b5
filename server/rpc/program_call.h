#ifndef TENSORD_SERVER_RPC_PROGRAM_CALL_H_
#define TENSORD_SERVER_RPC_PROGRAM_CALL_H_

#include <memory>

#include "kernels/ops/planner.h"
#include "server/rpc/program_reader.h"

namespace tensord {

// The program of a RunRequest, whether it is registered or came with the request.
class ProgramCall {
 public:
  explicit ProgramCall(Call& call) : call_(call), reader_(call) {}

  // Finds or reads the program, fills `arguments` with its externals, and gives the Hold of the
  // inline inputs. The call keeps `other_items` handles and targets besides.
  Task<absl::StatusOr<Hold>> Decode(v1::RunRequest& request, OpArguments& arguments,
                                    int64_t other_items = 0);

  // These are for after Decode.
  const program::Program& program() {
    return registered_ != nullptr ? *registered_ : reader_.program();
  }
  Routine routine();

 private:
  Call& call_;
  ProgramReader reader_;
  std::shared_ptr<const program::Program> registered_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_PROGRAM_CALL_H_
