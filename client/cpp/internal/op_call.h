#ifndef TENSORD_CLIENT_CPP_INTERNAL_OP_CALL_H_
#define TENSORD_CLIENT_CPP_INTERNAL_OP_CALL_H_

#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/session.h"
#include "client/cpp/schema.h"

namespace tensord::inline client {

// One call of an op: upload the large operands, send the request, download the large results. Every
// tensor that it makes on the way is a Resident, so none outlives a failure. The references that it
// is given must outlive it.
class OpCall {
 public:
  OpCall(const Session& session, const OpSchema& op, Arguments arguments,
         const CallOptions& options, const Limits& limits);

  // All steps, waiting for each.
  absl::StatusOr<CallResult> Run();

  // In place of Run, when there is nothing to do before sending: Start, then Finish with the status
  // that `done` gets. Finish waits only if must_wait_to_finish.
  bool can_start_at_once() const { return large_operands_.empty() && options_.handles.empty(); }
  void Start(absl::AnyInvocable<void(absl::Status)> done);
  bool must_wait_to_finish(const absl::Status& status) const {
    return must_download() || IsForgotten(status);
  }
  absl::StatusOr<CallResult> Finish(absl::Status status);

 private:
  struct NamedOperand {
    std::string_view name;
    Value* value;
    int64_t bytes;
  };

  void ChooseLargeOperands(std::vector<NamedOperand> operands);
  absl::Status UploadLargeOperands();
  bool must_download() const;
  bool IsForgotten(const absl::Status& status) const;
  absl::Status RegisterAndRepeat();
  absl::Status Encode();
  absl::StatusOr<Value> DecodeOutput(int index) const;

  const Session& session_;
  const OpSchema& op_;
  Arguments arguments_;
  const CallOptions& options_;
  const Limits& limits_;
  absl::Status argument_status_;
  bool keep_ = false;
  std::vector<NamedOperand> large_operands_;
  // For a list, the prefix of its handles.
  std::string picked_handle_;
  OpRequest request_;
  v1::OpResult response_;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_INTERNAL_OP_CALL_H_
