#include "kernels/cuda/nvrtc/source.h"

#include <array>

#include "absl/strings/substitute.h"
#include "kernels/cuda/map/layout.h"
#include "kernels/cuda/scalars.h"

namespace tensord::cuda {
namespace {

using primitive::Map;

constexpr std::string_view kOutline = R"(#include "kernels/core/formulas/all.h"
#include "kernels/cuda/nvrtc/map_kernel.h"
namespace tensord::cuda::map_kernel {
struct $0Program {
  template <typename S>
  __device__ __forceinline__ static void Run(const S& share) {
$1#pragma unroll
    for (int i = 0; i < S::kElements; ++i) {
$2    }
$3  }
};
extern "C" __global__ void __launch_bounds__(kBlockThreads)
$0(const __grid_constant__ Arguments<$4> args) {
  Run<$0Program, $5>(args);
}
}
)";

std::string_view TypeName(DType dtype) {
  switch (dtype) {
#define TENSORD_NAME(Name, Type) \
  case DType::k##Name:           \
    return #Type;
    TENSORD_FOR_EACH_SCALAR(TENSORD_NAME)
#undef TENSORD_NAME
  }
  return "";
}

std::string_view FormulaName(Formula formula) {
  switch (formula) {
#define TENSORD_NAME(Name) \
  case Formula::k##Name:   \
    return #Name;
    TENSORD_FOR_EACH_FORMULA(TENSORD_NAME)
#undef TENSORD_NAME
  }
  return "";
}

std::string_view AccessName(map_kernel::Access access) {
  constexpr std::array kNames = {"kForward", "kBackward", "kBroadcast", "kStrided"};
  return kNames[static_cast<size_t>(access)];
}

// Operand n is the array xn, and the value of instruction n is vn.
std::string Expression(const Map& map, const Map::Instruction& instruction, int& next_constant) {
  const std::string_view type = TypeName(instruction.dtype);
  switch (instruction.code) {
    case Map::Code::kLoad:
      return absl::Substitute("x$0[i]", OperandOf(map, instruction));
    case Map::Code::kConstant:
      return absl::Substitute("share.template Constant<$0>($1)", type, next_constant++);
    case Map::Code::kPosition:
      return absl::Substitute("share.Position($0, i)", OperandOf(map, instruction));
    case Map::Code::kCast:
      return absl::Substitute("Convert<$0>(v$1)", type, instruction.a);
    case Map::Code::kApply:
      return absl::Substitute("formulas::Apply<formulas::$0>(v$1, v$2)",
                              FormulaName(instruction.formula), instruction.a, instruction.b);
  }
  return "";
}

}  // namespace

std::string KernelSource(const Map& map, const KernelForm& form, std::string_view name) {
  std::string loads;
  std::string steps;
  std::string stores;
  int next_constant = 0;
  for (int i = 0; i < std::ssize(map.instructions); ++i) {
    const Map::Instruction& instruction = map.instructions[i];
    absl::SubstituteAndAppend(&steps, "      const $0 v$1 = $2;\n", TypeName(instruction.dtype), i,
                              Expression(map, instruction, next_constant));
  }
  int operand = 0;
  const auto move = [&](std::string& text, std::string_view method, const Dense& tensor) {
    absl::SubstituteAndAppend(&loads, "    $0 x$1[S::kElements];\n", TypeName(tensor.dtype()),
                              operand);
    absl::SubstituteAndAppend(&text, "    share.template $0<Access::$1>($2, x$2);\n", method,
                              AccessName(form.accesses[operand]), operand);
    ++operand;
  };
  for (const auto& [tensor, value] : map.outputs) {
    absl::SubstituteAndAppend(&steps, "      x$0[i] = v$1;\n", operand, value);
    move(stores, "Store", tensor);
  }
  for (const Dense& input : map.inputs) move(loads, "Load", input);
  return absl::Substitute(
      kOutline, name, loads, steps, stores,
      absl::Substitute("$0, $1, $2", form.rank, form.accesses.size(), form.constants),
      absl::Substitute("$0, $1, $2, $3, $4", form.wide_index ? "long" : "int", form.rank,
                       form.lanes, form.packs, form.tiled));
}

}  // namespace tensord::cuda
