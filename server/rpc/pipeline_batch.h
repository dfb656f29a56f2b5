#ifndef TENSORD_SERVER_RPC_PIPELINE_BATCH_H_
#define TENSORD_SERVER_RPC_PIPELINE_BATCH_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/ops/planner.h"
#include "server/rpc/program_reader.h"

namespace tensord {

// The tensors that a pipeline has stored, and that end with it.
class Unkept {
 public:
  explicit Unkept(Store& store) : store_(store) {}
  Unkept(const Unkept&) = delete;
  Unkept& operator=(const Unkept&) = delete;
  ~Unkept();

  void Add(std::span<const std::string> handles, Store::Receipt receipt);
  // From now on the tensor lives by its lease, if it is still there.
  void Forget(std::string_view handle);

 private:
  Store& store_;
  absl::flat_hash_map<std::string, std::weak_ptr<Store::Entry>> entries_;
  // Past this size, it looks for those that were released by other means.
  size_t next_pruning_ = 1024;
};

// Runs the steps of one message of a pipeline: as programs where it can, so that they fuse.
class PipelineBatch {
 public:
  PipelineBatch(Call& call, v1::PipelineRequest& message, Unkept& unkept)
      : call_(call), message_(message), unkept_(unkept), reader_(call) {}

  Task<> Run();
  // After an error, this is also the position of the step that failed.
  int steps_done() const { return done_; }

 private:
  Task<> ReadSteps();
  void FindLastReads();
  Task<> RunOrSplit(int end);
  Task<> RunFused(int end);
  Task<> RunAlone();
  Task<> Compute(Routine routine, OpArguments arguments, v1::CallOptions options);
  void ReleaseSpent(int begin);
  v1::CallOptions CommonOptions() const;

  Call& call_;
  v1::PipelineRequest& message_;
  Unkept& unkept_;
  ProgramReader reader_;
  // Null for a step that has none of its own.
  std::vector<std::unique_ptr<v1::CallOptions>> options_;

  struct Use {
    // The last step that reads or sets it.
    int last = -1;
    // The message releases it, and does not ask for it first.
    bool transient = false;
    bool stored = false;
    const Operand* constant = nullptr;
    // Its slot in the program that RunFused makes.
    program::Slot fused = -1;
  };
  std::vector<Use> uses_;
  int done_ = 0;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_PIPELINE_BATCH_H_
