// OpService.

#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/rpc/computation.h"
#include "server/rpc/services.h"

namespace tensord {
namespace {

Task<> ServeOp(Call& call, const OpBinding& binding) {
  std::unique_ptr<OpBinding::Message> request = binding.NewRequest();
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(*request));
  Computation computation(call, binding.TakeOptions(*request));
  CO_RETURN_IF_ERROR(computation.CheckOptions());
  OpArguments arguments;
  CO_ASSIGN_OR_RETURN(Hold operands, co_await DecodeOperands(call, binding, *request, arguments,
                                                             computation.named_tensors()));
  // Its bytes are freed before any result is made.
  request = nullptr;
  call.DropMessage();
  CO_RETURN_IF_ERROR(
      co_await computation.Run(binding.op(), std::move(arguments), std::move(operands)));
  computation.Respond();
  co_return absl::OkStatus();
}

}  // namespace

absl::Status AddOpService(Methods& methods) {
  ABSL_RETURN_IF_ERROR(CheckBindings());
  for (const Op& op : AllOps()) {
    methods[absl::StrCat("/", OpServiceDescriptor().full_name(), "/", op.name)] = {
        Method::Traffic::kTensors,
        [binding = *FindBinding(op.name)](Call& call) { return ServeOp(call, *binding); }};
  }
  return absl::OkStatus();
}

}  // namespace tensord
