#ifndef TENSORD_CLIENT_CPP_VALUE_H_
#define TENSORD_CLIENT_CPP_VALUE_H_

#include <concepts>
#include <span>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cpp/resident.h"
#include "client/cpp/tensors.h"
#include "kernels/core/tensor.h"

namespace tensord::inline client {

// Stands for an input or a result within the ProgramBuilder or the Pipeline that made it.
struct StandIn {
  // In a pipeline, a handle.
  std::string name;
  // Unlike an address, it never comes to mean another builder or pipeline.
  uint64_t maker;
  // A pipeline releases the result when the last copy of this is gone.
  std::shared_ptr<const void> life;
};

// An operand or a result: a dense, sparse or resident tensor, a StandIn, or (as an operand) a
// number that takes its dtype from the tensors. Empty stands for an optional operand that is left
// out. Copies are shallow.
class Value {
 public:
  Value() = default;

  // NOLINTBEGIN(google-explicit-constructor): any of these can be passed as an operand.
  Value(Dense dense);
  Value(Sparse sparse);
  Value(const Tensor& tensor);
  Value(const Resident& resident) : held_(resident) {}
  Value(StandIn stand_in) : held_(std::move(stand_in)) {}
  template <std::convertible_to<Scalar> Number>
  Value(Number number) : held_(Scalar(number)) {}
  template <typename T>
    requires std::is_trivially_copyable_v<T>
  Value(std::vector<T> elements) : Value(MakeDense(std::move(elements))) {}
  // NOLINTEND(google-explicit-constructor)

  bool empty() const { return std::holds_alternative<std::monostate>(held_); }

  // Null when it holds something else.
  const Dense* dense() const { return std::get_if<Dense>(&held_); }
  const Sparse* sparse() const { return std::get_if<Sparse>(&held_); }
  const Scalar* scalar() const { return std::get_if<Scalar>(&held_); }
  const Resident* resident() const { return std::get_if<Resident>(&held_); }
  const StandIn* stand_in() const { return std::get_if<StandIn>(&held_); }

  // The dense or sparse tensor that it holds, with row-major parts.
  absl::StatusOr<Tensor> ToTensor() const;

  // The elements of a dense tensor whose dtype matches T. The span lives as long as this value.
  template <typename T>
  absl::StatusOr<std::span<const T>> ToSpan() const& {
    if (dense() == nullptr) return Unexpected("a dense tensor");
    return client::ToSpan<T>(*dense());
  }
  template <typename T>
  void ToSpan() const&& = delete;
  template <typename T>
  absl::StatusOr<std::vector<T>> ToVector() const {
    if (dense() == nullptr) return Unexpected("a dense tensor");
    return client::ToVector<T>(*dense());
  }

 private:
  absl::Status Unexpected(std::string_view expected) const;

  std::variant<std::monostate, Dense, Sparse, Scalar, Resident, StandIn> held_;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_VALUE_H_
