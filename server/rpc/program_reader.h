#ifndef TENSORD_SERVER_RPC_PROGRAM_READER_H_
#define TENSORD_SERVER_RPC_PROGRAM_READER_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/program/program.h"
#include "server/rpc/fields.h"
#include "tensord/v1/program_service.pb.h"

namespace tensord {

// Decodes steps into a Program, counting the memory that this takes for as long as it lives. It may
// take the bytes out of the messages.
class ProgramReader {
 public:
  explicit ProgramReader(Call& call) : call_(call) {}

  // Errors name the step.
  Task<> ReadProgram(v1::Program& message);

  // Adds one step of a pipeline, whose results are handles, and gives its options. After an error
  // the steps before it are still whole.
  Task<absl::StatusOr<std::unique_ptr<v1::CallOptions>>> ReadPipelined(v1::Step& message);

  program::Program& program() { return program_; }
  // The name or handle of a slot; empty for a constant.
  const std::string& NameOf(program::Slot slot) const { return names_[slot]; }
  std::optional<program::Slot> FindHandle(std::string_view handle) const {
    const auto found = by_handle_.find(handle);
    return found == by_handle_.end() ? std::nullopt : std::optional(found->second);
  }
  int64_t constant_bytes() const { return constant_bytes_; }

 private:
  using Steps = google::protobuf::RepeatedPtrField<v1::Step>;
  using Slots = absl::flat_hash_map<std::string, program::Slot>;

  Task<> ReadSteps(Steps& steps, int loop, int depth);
  Task<> ReadLoop(v1::Step& message, int parent, int position, int depth);
  absl::Status ReadValues(const v1::Step& message, program::Step& step);
  absl::Status CheckStepCount() const;
  // Leaves the step's fields in `step`. Its errors lack the op's name.
  Task<> ReadRequest(const OpBinding& binding, google::protobuf::Any& packed, program::Step& step,
                     std::unique_ptr<v1::CallOptions>& options);
  void TakeFields(program::Step& step);
  program::Source TakeSource(Operand& operand, size_t& next_reference);
  program::Slot NewSlot(std::string name);
  program::Slot Lookup(program::External::Kind kind, const std::string& name, int step,
                       std::string_view field, bool is_index);
  Task<> CountMemory();

  Call& call_;
  // Before what they stand for.
  std::vector<Hold> charges_;
  Hold constants_hold_;
  int64_t charged_bytes_ = 0;
  int64_t constant_bytes_ = 0;

  program::Program program_;
  std::vector<std::string> names_;
  Slots by_name_;
  Slots by_handle_;

  // Reused from step to step.
  absl::flat_hash_map<const OpBinding::Message*, std::unique_ptr<OpBinding::Message>> requests_;
  OpArguments arguments_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_PROGRAM_READER_H_
