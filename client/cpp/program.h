#ifndef TENSORD_CLIENT_CPP_PROGRAM_H_
#define TENSORD_CLIENT_CPP_PROGRAM_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "tensord/steps.h"

namespace tensord::inline client {

// Many ops for one round trip; see Client::Run. Immutable, and copies are shallow.
class Program {
 public:
  // Takes a tensord.v1.Program in protobuf's JSON. A request's "@type" may be left out, an op may
  // be in snake case, and in a request a string, a number or a list may stand for a ref, a scalar
  // or an IntList.
  static absl::StatusOr<Program> FromJson(std::string_view json);

  // For the library.
  explicit Program(std::shared_ptr<const ProgramState> state) : state_(std::move(state)) {}
  const ProgramState& state() const { return *state_; }

  // No moves, so that there is no empty state.
  Program(const Program&) = default;
  Program& operator=(const Program&) = default;

  // As an op, with a parameter for each input. It lives as long as any copy of this.
  const OpSchema& schema() const;
  // Empty unless it came from Client::Register.
  const std::string& id() const;

 private:
  std::shared_ptr<const ProgramState> state_;
};

// Not thread-safe. Steps take no options.
//
//   ProgramBuilder b;
//   Value x = b.Input("x");
//   absl::StatusOr<Program> program = b.Build({b.Relu(b.Add(x, 1))});
class ProgramBuilder final : public Steps {
 public:
  using Values = std::vector<Value>;

  ProgramBuilder();
  ProgramBuilder(const ProgramBuilder&) = delete;
  ProgramBuilder& operator=(const ProgramBuilder&) = delete;
  ~ProgramBuilder();

  Value Input(std::string name);

  struct Round {
    // The state for the next round.
    Values state;
    // A bool with one element that ends the loop if it is true, or nothing.
    Value done;
  };
  // Adds a loop of at most `times` rounds, and gives the state after the last. `state` holds
  // stand-ins. `body` is called once, to add the steps of a round.
  Values Loop(int64_t times, const Values& state, absl::FunctionRef<Round(const Values&)> body);

  // `outputs` are stand-ins. The program holds on to the resident tensors that its steps use.
  absl::StatusOr<Program> Build(const Values& outputs) const;

 private:
  struct Draft;

  absl::StatusOr<Values> AddStep(const OpSchema& op, Arguments arguments,
                                 const CallOptions& options, int64_t results) override;
  Values NewNames(size_t count);
  absl::StatusOr<std::string> NameOf(const Value& value, std::string_view role) const;
  void Assign(const Values& to, const Values& from);

  const std::unique_ptr<Draft> draft_;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_PROGRAM_H_
