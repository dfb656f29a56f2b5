// Choosing the sizes of axes.

#include <algorithm>
#include <bit>
#include <map>
#include <ranges>

#include "absl/functional/function_ref.h"
#include "kernels/ops/operands/draft.h"

namespace tensord {
namespace {

// With no size given, all axes multiply to this at most, which keeps products short.
constexpr int64_t kUsualSteps = int64_t{1} << 30;

// The greatest number from 1 to `limit` that fits, or 1.
int64_t Greatest(int64_t limit, absl::FunctionRef<bool(int64_t)> fits) {
  int64_t low = 1;
  while (low < limit) {
    const int64_t middle = limit - (limit - low) / 2;
    if (fits(middle)) {
      low = middle;
    } else {
      limit = middle - 1;
    }
  }
  return low;
}

using Sizes = std::map<char, int64_t>;

Shape ShapeAt(const Sizes& sizes, std::string_view letters) {
  Shape shape;
  for (char letter : letters) shape.push_back(sizes.at(letter));
  return shape;
}

// Gives a size to each letter that has none.
void ChooseRest(std::span<const Lettered> tensors, std::optional<int64_t> size, Sizes& sizes) {
  std::string open;
  for (const Lettered& tensor : tensors) {
    for (char letter : tensor.letters) {
      if (sizes.emplace(letter, 1).second) open.push_back(letter);
    }
  }
  const int64_t limit = size.value_or(Draft::kUsualSize);
  const auto grow = [&](std::string_view letters) {
    const auto fits = [&](int64_t side) {
      for (char letter : letters) sizes[letter] = side;
      int64_t steps = 1;
      for (int64_t each : std::views::values(sizes)) steps = SaturatingMul(steps, each);
      return (size || steps <= kUsualSteps) &&
             std::ranges::all_of(tensors, [&](const auto& tensor) {
               return tensor.letters.find_first_of(letters) == std::string::npos ||
                      ElementCount(ShapeAt(sizes, tensor.letters)) <= limit;
             });
    };
    const auto side = static_cast<uint64_t>(Greatest(limit, fits));
    fits(static_cast<int64_t>(size ? side : std::bit_floor(side)));
  };
  if (open.empty()) return;
  grow(open);
  grow(std::string_view(open).substr(0, 1));
}

}  // namespace

std::string Letters(int rank) {
  std::string letters;
  for (int axis = 0; axis < rank; ++axis) letters.push_back(static_cast<char>('A' + axis));
  return letters;
}

std::vector<Shape> SolveShapes(const Draft& draft, std::span<const Lettered> tensors,
                               std::optional<int64_t> size) {
  Sizes sizes;
  // Backwards, since an operand that may broadcast comes first.
  for (const Lettered& tensor : std::views::reverse(tensors)) {
    const std::optional<Shape> given = draft.Given(tensor.name);
    if (!given || given->size() != tensor.letters.size()) continue;
    for (size_t axis = 0; axis < given->size(); ++axis) {
      sizes.emplace(tensor.letters[axis], (*given)[axis]);
    }
  }
  ChooseRest(tensors, size, sizes);
  std::vector<Shape> shapes;
  for (const Lettered& tensor : tensors) shapes.push_back(ShapeAt(sizes, tensor.letters));
  return shapes;
}

Shape BalancedShape(int rank, int64_t elements) {
  const Lettered tensor = {"", Letters(rank)};
  Sizes sizes;
  ChooseRest({&tensor, 1}, elements, sizes);
  return ShapeAt(sizes, tensor.letters);
}

}  // namespace tensord
