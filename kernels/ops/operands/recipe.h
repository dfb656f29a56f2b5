#ifndef TENSORD_KERNELS_OPS_OPERANDS_RECIPE_H_
#define TENSORD_KERNELS_OPS_OPERANDS_RECIPE_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/ops/op.h"
#include "kernels/ops/operands/fill.h"

namespace tensord {

// How to make seeded operands for an op. The schema's Recipe says what each field means.
struct Recipe {
  enum class Layout : uint8_t { kUsual, kDense, kCoo, kCsr };

  std::optional<int64_t> size;
  std::map<std::string, Shape, std::less<>> shapes;
  std::optional<DType> dtype;
  DType index_dtype = DType::kInt64;
  std::optional<double> density;
  Layout layout = Layout::kUsual;
  std::optional<bool> unsorted;
  double skew = 0;
  bool whole_slices = false;
  std::optional<int64_t> list_length;
  uint64_t seed = 0;
  // Each has the type of its request field.
  std::map<std::string, Argument, std::less<>> parameters;
};

// An op's arguments, whose tensors have neither memory nor elements yet. They can be planned.
struct Blueprint {
  std::vector<Argument> arguments;
  // For MemoryPool::Bind, on the host.
  std::vector<std::shared_ptr<Buffer>> buffers;
  // To run after that, in order.
  std::vector<Fill> fills;
};

// `blank` holds the arguments of an empty request. Quick, whatever the sizes. Whether the shapes
// suit each other is left to the op's own rule.
absl::StatusOr<Blueprint> DrawUp(const Op& op, const Recipe& recipe, std::vector<Argument> blank);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_OPERANDS_RECIPE_H_
