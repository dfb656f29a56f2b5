#ifndef TENSORD_CLIENT_CPP_SCHEMA_H_
#define TENSORD_CLIENT_CPP_SCHEMA_H_

// The ops as data, and the arguments and result of a call by name.

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/cpp/options.h"
#include "client/cpp/value.h"

namespace tensord::inline client {

// In the order of the alternatives of Argument::value.
enum class ParameterType : uint8_t {
  kTensor,
  kTensorList,
  kScalar,
  kInt,
  kIntList,
  kDouble,
  kBool,
  kString,
};

struct ProgramState;

struct ParameterSchema {
  std::string_view name;
  ParameterType type;
  bool required;
  std::string_view comment;
};

struct OpSchema {
  // Such as "ScatterAdd".
  std::string_view name;
  // Such as "scatter_add".
  std::string_view snake_name;
  // Such as "/tensord.v1.OpService/ScatterAdd".
  const char* method;
  std::string_view comment;
  // A request in protobuf's JSON.
  std::string_view example;
  bool returns_list;
  std::span<const ParameterSchema> parameters;
  // A number, or the parameter that gives it: by its value, or for a list by its length.
  std::string_view result_count;
  // Set for a program, whose inputs are its parameters.
  const ProgramState* program = nullptr;
};

// Every op that this library was built with.
std::span<const OpSchema> AllOps();

// By either name. The error suggests the nearest.
absl::StatusOr<const OpSchema*> FindOp(std::string_view name);

// A parameter such as `axes`. `{}` leaves it out; an empty vector is the empty list.
class IntList {
 public:
  IntList() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  IntList(std::initializer_list<int64_t> values) : values_(values) {}
  IntList(std::vector<int64_t> values) : values_(std::move(values)) {}
  IntList(const Shape& values) : values_(std::in_place, values.begin(), values.end()) {}
  // NOLINTEND(google-explicit-constructor)

  const std::optional<std::vector<int64_t>>& values() const { return values_; }

 private:
  std::optional<std::vector<int64_t>> values_;
};

// One parameter of a call by name. The value has the parameter's type, or is a plain number.
struct Argument {
  using Variant = std::variant<Value, std::vector<Value>, std::optional<Scalar>, int64_t, IntList,
                               double, bool, std::string>;

  std::string_view name;
  Variant value;
};

using Arguments = std::vector<Argument>;

struct CallResult {
  std::vector<Value> outputs;
  // The device that ran the call.
  std::string device;
  absl::Duration queue_time;
  absl::Duration compute_time;
  // Between the host and GPUs.
  absl::Duration copy_time;
};

// The request of a call in protobuf's JSON, with every operand inline, as grpcurl takes it.
absl::StatusOr<std::string> RequestToJson(const OpSchema& op, const Arguments& arguments,
                                          const CallOptions& options);

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_SCHEMA_H_
