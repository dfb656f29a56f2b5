#include "client/cpp/value.h"

#include <array>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"

namespace tensord::inline client {

Value::Value(Dense dense) {
  if (dense) held_ = std::move(dense);
}

Value::Value(Sparse sparse) {
  if (sparse.values()) held_ = std::move(sparse);
}

Value::Value(const Tensor& tensor)
    : Value(std::visit([](const auto& held) { return Value(held); }, tensor)) {}

absl::StatusOr<Tensor> Value::ToTensor() const {
  if (sparse() != nullptr) return Tensor(*sparse());
  if (dense() == nullptr) return Unexpected("a dense or sparse tensor");
  ABSL_ASSIGN_OR_RETURN(Dense contiguous, Contiguous(*dense()));
  return Tensor(std::move(contiguous));
}

absl::Status Value::Unexpected(std::string_view expected) const {
  constexpr std::array kHeld = {"an empty value",
                                "a dense tensor",
                                "a sparse tensor",
                                "a number",
                                "a resident tensor; fetch it with Client::Get",
                                "a stand-in, which only its own program or pipeline can use"};
  return Error(Reason::kInvalidArgument, "expected ", expected, ", but got ", kHeld[held_.index()]);
}

}  // namespace tensord::inline client
