#ifndef TENSORD_KERNELS_OPS_OP_H_
#define TENSORD_KERNELS_OPS_OP_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/tensor.h"

namespace tensord {

class Builder;
class Draft;

// The value of one request field. std::monostate is a field with presence that was left out.
using Argument = std::variant<std::monostate, Operand, std::vector<Operand>, Scalar, int64_t,
                              double, bool, std::string, std::vector<int64_t>>;

struct Parameter {
  enum class Role : uint8_t {
    // Tensors and scalars whose dtypes promote together, and every plain parameter.
    kValue,
    // Tensors of integers; number lists without a dtype mean int64.
    kIndex,
    // A kValue whose memory the op can reuse for its result; see Execution.
    kOverwritable,
    // Tensors that take no part in promotion. The lowering checks their dtypes.
    kApart,
  };

  // NOLINTNEXTLINE(google-explicit-constructor): rows list plain parameters by name.
  Parameter(const char* name, Role role = Role::kValue) : name(name), role(role) {}

  std::string_view name;
  Role role;
};

struct Merging;

// One op's row.
struct Op {
  using Lowering = absl::StatusOr<std::vector<Tensor>> (*)(const Op&, Builder&,
                                                           std::span<const Argument>);

  // Declares seeded operands; see operands/makers.h.
  using Maker = absl::Status (*)(Draft&);

  // The name of its RPC.
  std::string_view name;
  // The fields of its request in order, without `options`.
  std::vector<Parameter> parameters;
  // What the values may promote to.
  DTypeSet dtypes;
  Lowering lower;
  Maker make;
  // Null unless concurrent calls can share one pass.
  const Merging* merging = nullptr;
};

// How calls of one op on one large operand run as one.
struct Merging {
  struct Offer {
    // Calls merge if these are equal, and so are the buffers of their shared operands.
    int64_t kind;
    // The share of a pass that the call takes, and what one pass holds.
    int64_t weight;
    int64_t capacity;
  };

  // The positions of the parameters that merged calls have in common, the large one first.
  std::vector<size_t> shared;
  // Of valid arguments; nothing where merging would not pay.
  std::optional<Offer> (*offer)(std::span<const Argument>);
  // Takes the arguments of the calls one after another, with the shared ones left out after the
  // first, and gives their results in the same order.
  Op::Lowering lower;
};

std::span<const Op> AllOps();

// Null when there is none.
const Op* FindOp(std::string_view name);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_OP_H_
