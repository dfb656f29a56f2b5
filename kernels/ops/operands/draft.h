#ifndef TENSORD_KERNELS_OPS_OPERANDS_DRAFT_H_
#define TENSORD_KERNELS_OPS_OPERANDS_DRAFT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "kernels/ops/operands/recipe.h"

namespace tensord {

// What a maker works on: it reads the recipe, and declares the op's operands by name, the items of
// a list in order as "name[0]" and so on. A shape that the recipe gives overrides the maker's.
class Draft {
 public:
  static constexpr int64_t kUsualSize = int64_t{1} << 22;

  Draft(const Op& op, const Recipe& recipe, std::vector<Argument> blank);

  const Recipe& recipe() const { return recipe_; }
  std::string_view NameAt(size_t position) const { return op_.parameters[position].name; }
  int64_t size() const { return recipe_.size.value_or(kUsualSize); }

  DType value_dtype() const {
    return recipe_.dtype.value_or(op_.dtypes.contains(DType::kFloat32) ? DType::kFloat32
                                                                       : DType::kInt32);
  }
  // The shape that the recipe gives an operand.
  std::optional<Shape> Given(std::string_view name) const;
  // That of the first item of a list that has one.
  std::optional<Shape> GivenForAny(std::string_view list) const;
  // At least `usual`, and enough for the axes that the op's `axis` or `axes` names.
  int RankForAxes(int usual) const;

  // The value of a plain parameter, unless it is unset.
  template <typename T>
  std::optional<T> Get(std::string_view name) const {
    const T* value = std::get_if<T>(Find(name));
    return value == nullptr ? std::nullopt : std::optional(*value);
  }
  // Sets a plain parameter, unless the recipe does.
  void Suggest(std::string_view name, Argument value);

  void AddValues(std::string_view name, const Shape& shape, ValueDraw draw = {},
                 std::optional<DType> dtype = {});
  void AddIndices(std::string_view name, const Shape& shape, IndexDraw draw,
                  std::optional<DType> dtype = {});
  void AddDealt(std::string_view name, const Shape& shape, Deal deal);

  struct Entries {
    Shape shape;
    int64_t count;
    bool usually_unsorted = false;
    // Operands with the same one have the same coordinates. The default is the operand's name.
    std::string_view pattern;
    // Makes the values indices below it.
    std::optional<int64_t> bound;
  };
  // Takes the shape as it is, since `count` depends on it.
  void AddSparse(std::string_view name, const Entries& entries);

  // Fails if a declaration did, or if the recipe has a shape that none used.
  absl::StatusOr<Blueprint> Finish() &&;

 private:
  // Null if the op has no such parameter.
  const Argument* Find(std::string_view name) const;
  uint64_t Key(std::string_view purpose, std::string_view name) const;
  // Both give no tensor after an error.
  Dense New(std::string_view name, DType dtype, const Shape& shape);
  Dense Declare(std::string_view name, DType dtype, const Shape& shape);
  void Store(std::string_view name, Operand operand);
  void CheckIndicesFit(std::string_view name, DType dtype, int64_t count, int64_t bound);

  const Op& op_;
  const Recipe& recipe_;
  Blueprint blueprint_;
  std::vector<std::string> declared_;
  absl::Status status_;
};

// The greatest index that an integer dtype holds, plus 1, or kMaxInt64.
int64_t IndexBound(DType dtype);

// A tensor with a letter for each axis. Axes with the same letter have the same size.
struct Lettered {
  // Empty for a result.
  std::string_view name;
  std::string letters;
};
// "ABC" for 3.
std::string Letters(int rank);

// The shape of each tensor. Letters take their sizes from the shapes that the recipe gives, and the
// others are about equal, and such that the largest tensor has about `size` elements.
std::vector<Shape> SolveShapes(const Draft& draft, std::span<const Lettered> tensors,
                               std::optional<int64_t> size);
// A shape of about equal sizes, with at most `elements` in all.
Shape BalancedShape(int rank, int64_t elements);

}  // namespace tensord

#endif  // TENSORD_KERNELS_OPS_OPERANDS_DRAFT_H_
