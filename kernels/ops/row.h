#ifndef TENSORD_KERNELS_OPS_ROW_H_
#define TENSORD_KERNELS_OPS_ROW_H_

// Makes an op's row from its lowering, a function such as
//
//   absl::StatusOr<Dense> Flip(Builder& b, const Dense& x, const OptionalInts& axes);
//
// whose parameter types say what each request field must hold.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/ops/builder.h"
#include "kernels/ops/op.h"
#include "kernels/ops/operands/makers.h"

namespace tensord {

using OptionalInts = std::optional<std::vector<int64_t>>;

inline Parameter Indices(const char* name) { return {name, Parameter::Role::kIndex}; }
inline Parameter Apart(const char* name) { return {name, Parameter::Role::kApart}; }
inline Parameter Overwritable(const char* name) { return {name, Parameter::Role::kOverwritable}; }

// Hands a lowering its arguments in order, after the checks that all ops share.
class ArgumentReader {
 public:
  ArgumentReader(const Op& op, Builder& builder, std::span<const Argument> arguments);

  // Does nothing after an error.
  template <typename T>
  void ReadNext(T& value) {
    if (status_.ok()) status_ = Read(arguments_[position_], value);
    ++position_;
  }

  const absl::Status& status() const { return status_; }

 private:
  absl::Status CheckDTypes();
  absl::Status Missing() const;
  std::string Name() const;

  absl::Status Convert(const Operand& operand, Operand& value);
  absl::Status Convert(const Operand& operand, Tensor& value);
  absl::Status Convert(const Operand& operand, Dense& value);
  absl::Status Convert(const Operand& operand, Sparse& value);

  // A dtype travels as its name.
  absl::Status Read(const Argument& argument, DType& value);

  template <typename T>
  absl::Status Read(const Argument& argument, T& value) {
    if constexpr (requires(Operand operand) { Convert(operand, value); }) {
      if (const auto* operand = std::get_if<Operand>(&argument)) return Convert(*operand, value);
    } else if (const auto* plain = std::get_if<T>(&argument)) {
      value = *plain;
      return absl::OkStatus();
    }
    return Missing();
  }

  template <typename T>
  absl::Status Read(const Argument& argument, std::optional<T>& value) {
    if (std::holds_alternative<std::monostate>(argument)) return absl::OkStatus();
    return Read(argument, value.emplace());
  }

  template <typename T>
    requires std::is_class_v<T>
  absl::Status Read(const Argument& argument, std::vector<T>& values) {
    const auto* operands = std::get_if<std::vector<Operand>>(&argument);
    if (operands == nullptr || operands->empty()) return Missing();
    values.resize(operands->size());
    absl::Status status;
    for (item_ = 0; status.ok() && *item_ < values.size(); ++*item_) {
      status = Convert((*operands)[*item_], values[*item_]);
    }
    item_.reset();
    return status;
  }

  const Op& op_;
  Builder& builder_;
  std::span<const Argument> arguments_;
  size_t position_ = 0;
  std::optional<size_t> item_;
  // What the tensors among the values promote to.
  std::optional<DType> promoted_;
  absl::Status status_;
};

template <typename Result, typename... Parameters>
absl::StatusOr<std::vector<Tensor>> CallLowering(absl::StatusOr<Result> (*lowering)(Builder&,
                                                                                    Parameters...),
                                                 const Op& op, Builder& builder,
                                                 std::span<const Argument> arguments) {
  ArgumentReader reader(op, builder, arguments);
  std::tuple<std::decay_t<Parameters>...> values;
  std::apply([&](auto&... value) { (reader.ReadNext(value), ...); }, values);
  if (!reader.status().ok()) return reader.status();
  absl::StatusOr<Result> result =
      std::apply([&](const auto&... value) { return lowering(builder, value...); }, values);
  if constexpr (std::is_same_v<Result, std::vector<Tensor>>) {
    return result;
  } else {
    if (!result.ok()) return result.status();
    std::vector<Tensor> outputs;
    outputs.emplace_back(*std::move(result));
    return outputs;
  }
}

template <auto kLowering>
Op Row(std::string_view name, std::vector<Parameter> parameters, DTypeSet dtypes, Op::Maker maker,
       const Merging* merging = nullptr) {
  return {name,
          std::move(parameters),
          dtypes,
          [](const Op& op, Builder& builder, std::span<const Argument> arguments) {
            return CallLowering(kLowering, op, builder, arguments);
          },
          maker,
          merging};
}

// Of an argument that is known to be a dense tensor, or to be left out.
Dense DenseIn(const Argument& argument);

// The rows of each family, from the file of that name.
std::vector<Op> IndexingOps();
std::vector<Op> BroadcastOps();
std::vector<Op> DataFlowOps();
std::vector<Op> ProductOps();
std::vector<Op> SparseOps();
std::vector<Op> ElementwiseOps();
std::vector<Op> SearchOps();

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_ROW_H_
