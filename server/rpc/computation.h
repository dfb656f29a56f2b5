#ifndef TENSORD_SERVER_RPC_COMPUTATION_H_
#define TENSORD_SERVER_RPC_COMPUTATION_H_

#include <string>
#include <vector>

#include "server/rpc/fields.h"
#include "server/rpc/op_run.h"
#include "tensord/v1/call.pb.h"

namespace tensord {

// What a call of an op or a program does once it is decoded: claim the resident tensors, run, and
// put the results where its options say.
class Computation {
 public:
  Computation(Call& call, v1::CallOptions options)
      : call_(call), runtime_(call.runtime()), options_(std::move(options)) {}

  // First, so that wrong options cost nothing. It also sets the call's priority.
  absl::Status CheckOptions();
  // The targets and handles that the options name.
  int64_t named_tensors() const { return options_.out_size() + options_.handles_size(); }

  // `operands` stands for the inline ones.
  Task<> Run(Routine routine, OpArguments arguments, Hold operands);

  // These are for after Run.
  const v1::OpResult& result() const { return result_; }
  // Of the results that it has stored.
  Store::Receipt TakeReceipt() { return std::move(receipt_); }
  // Sends the result, and has a cancel free what was stored.
  void Respond();

 private:
  absl::Status DecodeOptions();
  absl::Status DecodeHandles();
  Task<> Compute(const Routine& routine, OpArguments& arguments);
  absl::Status AddUses(const OpArguments& arguments, Claim& claim) const;
  absl::Status TakeResidents(Claim& claim, OpArguments& arguments);
  Task<absl::StatusOr<OpRun::Outcome>> RunClaimed(const Routine& routine, OpArguments& arguments,
                                                  const Claim& claim);
  Growth GrowthToEncode() const;
  OpRun::Options RunOptions(const Claim& claim);
  absl::Status CheckDestination(std::span<const Tensor> planned, const Claim& claim);
  absl::Status CheckInlineSize(int64_t bytes);
  Task<> EncodeOutputs();
  Task<> KeepOutputs();
  void Describe(const Store::Record& record);

  Call& call_;
  Runtime& runtime_;
  const v1::CallOptions options_;
  // Null for "auto".
  Device* device_ = nullptr;
  Store::Duration lease_{};
  std::vector<std::string> handles_;
  InlineFormat format_{};
  bool keep_ = false;
  // Of the inline operands, and later of the results.
  Hold hold_;
  std::vector<Tensor> outputs_;
  v1::OpResult result_;
  Store::Receipt receipt_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_COMPUTATION_H_
