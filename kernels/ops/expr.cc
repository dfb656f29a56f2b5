#include "kernels/ops/expr.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

namespace tensord {
namespace {

using Code = primitive::Map::Code;

DType ResultType(Formula formula, DType operands) {
  switch (formula) {
    case Formula::kEqual:
    case Formula::kNotEqual:
    case Formula::kLess:
    case Formula::kLessEqual:
    case Formula::kIsFinite:
    case Formula::kIsInfinite:
      return DType::kBool;
    case Formula::kMagnitude:
    case Formula::kRealPart:
    case Formula::kImaginaryPart:
      return RealType(operands);
    case Formula::kToInt32:
      return DType::kInt32;
    case Formula::kToInt64:
      return DType::kInt64;
    case Formula::kToUint64:
      return DType::kUint64;
    default:
      return operands;
  }
}

// The dtype for which the formula is written.
DType WorkingType(Formula formula, DType operands) {
  const bool wide = operands == DType::kComplex64 && formula >= Formula::kSqrt;
  return wide ? DType::kComplex128 : ComputeType(operands);
}

}  // namespace

struct Expr::Node {
  primitive::Map::Instruction instruction;
  Dense tensor;
  std::shared_ptr<const Node> a;
  std::shared_ptr<const Node> b;
};

class Expr::Compiler {
 public:
  explicit Compiler(primitive::Map& map) : map_(map) {}

  int Emit(const Node& node) {
    const auto known = std::ranges::find(emitted_, &node);
    if (known != emitted_.end()) return static_cast<int>(known - emitted_.begin());
    primitive::Map::Instruction instruction = node.instruction;
    if (node.a != nullptr) instruction.a = Emit(*node.a);
    if (node.b != nullptr) instruction.b = Emit(*node.b);
    if (node.tensor) {
      instruction.a = static_cast<int>(map_.inputs.size());
      map_.inputs.push_back(node.tensor.BroadcastTo(map_.shape));
    }
    map_.instructions.push_back(instruction);
    emitted_.push_back(&node);
    return static_cast<int>(emitted_.size()) - 1;
  }

 private:
  primitive::Map& map_;
  absl::InlinedVector<const Node*, 16> emitted_;
};

Expr::Expr(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

Expr::Expr(const Dense& tensor) : Expr(Node{{Code::kLoad, tensor.dtype()}, tensor}) {}

Expr Expr::Constant(const Scalar& value, DType dtype) {
  Node node{{Code::kConstant, dtype}};
  std::ignore = StoreScalar(value, dtype, node.instruction.constant.data());
  return Expr(std::move(node));
}

Expr Expr::Position() { return Expr(Node{{Code::kPosition, DType::kInt64}}); }

Expr Expr::Apply(Formula formula, const Expr& a, const Expr& b) {
  const DType result = ResultType(formula, a.dtype());
  if (const DType wide = WorkingType(formula, a.dtype()); wide != a.dtype()) {
    const Expr wide_a = a.As(wide);
    return Apply(formula, wide_a, a.node_ == b.node_ ? wide_a : b.As(wide)).As(result);
  }
  return Expr(Node{{Code::kApply, result, formula}, {}, a.node_, b.node_});
}

Expr Expr::As(DType dtype) const {
  return dtype == this->dtype() ? *this : Expr(Node{{Code::kCast, dtype}, {}, node_});
}

DType Expr::dtype() const { return node_->instruction.dtype; }

primitive::Map Expr::Compile(std::span<const Dense> outputs, std::span<const Expr> values) {
  primitive::Map map{.shape = outputs.front().shape()};
  map.inputs.reserve(3);
  map.instructions.reserve(8);
  Compiler compiler(map);
  for (size_t i = 0; i < outputs.size(); ++i) {
    map.outputs.push_back({outputs[i], compiler.Emit(*values[i].node_)});
  }
  return map;
}

}  // namespace tensord
