#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_split.h"
#include "kernels/ops/operands/draft.h"
#include "kernels/ops/operands/makers.h"
#include "kernels/ops/rules.h"

namespace tensord::make {
namespace {

absl::Status AddAll(Draft& draft, std::span<const Lettered> tensors) {
  const std::vector<Shape> shapes = SolveShapes(draft, tensors, draft.recipe().size);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].name.empty()) draft.AddValues(tensors[i].name, shapes[i]);
  }
  return absl::OkStatus();
}

absl::Status AddFirst(Draft& draft, ValueDraw draw) {
  draft.AddValues(draft.NameAt(0), BalancedShape(draft.RankForAxes(2), draft.size()), draw);
  return absl::OkStatus();
}

std::optional<Shape> GivenEither(const Draft& draft, std::string_view name,
                                 std::string_view other) {
  const std::optional<Shape> given = draft.Given(name);
  return given ? given : draft.Given(other);
}

Shape FirstAxis(const Shape& shape) { return shape.empty() ? shape : Shape{shape[0]}; }

// Adds `x` and `index`, which has `repeats` times as many slices unless shapes are given.
absl::StatusOr<Shape> AddIndexed(Draft& draft, int64_t repeats) {
  const Recipe& recipe = draft.recipe();
  const std::optional<Shape> given_x = draft.Given("x");
  const std::optional<Shape> given_index = GivenEither(draft, "index", "src");
  const Shape usual = BalancedShape(draft.RankForAxes(recipe.whole_slices ? 2 : 1), draft.size());
  Shape index = given_index.value_or(given_x.value_or(usual));
  Shape x = given_x.value_or(index);
  ABSL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(draft.Get<int64_t>("axis").value_or(0),
                                                    std::max(static_cast<int>(x.size()), 1)));
  if (!given_x && !x.empty()) x[axis] = CeilDiv(x[axis], repeats);
  if (given_x && !given_index && recipe.size && !x.empty()) {
    index[axis] = 1;
    index[axis] = CeilDiv(*recipe.size, std::max<int64_t>(ElementCount(index), 1));
  }
  draft.AddValues("x", x);
  draft.AddIndices("index", index,
                   {x.empty() ? 1 : x[axis], recipe.skew,
                    recipe.whole_slices ? std::optional(axis) : std::nullopt});
  return index;
}

}  // namespace

absl::Status FromSignature(Draft& draft, std::string_view signature) {
  const std::pair<std::string_view, std::string> sides = absl::StrSplit(signature, "->");
  std::vector<Lettered> tensors;
  for (std::string_view letters : absl::StrSplit(sides.first, ',')) {
    tensors.push_back({draft.NameAt(tensors.size()), std::string(letters)});
  }
  tensors.push_back({"", sides.second});
  return AddAll(draft, tensors);
}

absl::Status Unary(Draft& draft) { return AddFirst(draft, {}); }
absl::Status Samples(Draft& draft) { return AddFirst(draft, {.skew = draft.recipe().skew}); }
absl::Status Mask(Draft& draft) { return AddFirst(draft, {draft.recipe().density.value_or(0.5)}); }

absl::Status Spanning(Draft& draft) {
  const auto listed = draft.Get<std::vector<int64_t>>("axes");
  const std::optional<Shape> model = GivenEither(draft, "x", listed ? "x" : "y");
  const int rank = model ? static_cast<int>(model->size()) : draft.RankForAxes(2);
  ABSL_ASSIGN_OR_RETURN(const Shape axes, ResolveAxes(listed, rank));
  std::array<Lettered, 2> tensors = {{{"x", Letters(rank)}, {"y", ""}}};
  for (int64_t axis : axes) tensors[1].letters.push_back(tensors[0].letters[axis]);
  return AddAll(draft, tensors);
}

absl::Status Triples(Draft& draft) {
  const int rank = draft.RankForAxes(2);
  ABSL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(draft.Get<int64_t>("axis").value_or(-1), rank));
  Shape shape = BalancedShape(rank - 1, CeilDiv(draft.size(), 3));
  shape.insert(shape.begin() + axis, 3);
  shape = GivenEither(draft, "a", "b").value_or(shape);
  draft.AddValues("a", shape);
  draft.AddValues("b", shape);
  return absl::OkStatus();
}

absl::Status GridVectors(Draft& draft) {
  const int64_t count = draft.recipe().list_length.value_or(2);
  const Shape grid = BalancedShape(std::min<int>(count, kMaxRank), draft.size());
  for (int64_t i = 0; i < count; ++i) {
    draft.AddValues(ItemName(draft.NameAt(0), i), {i < kMaxRank ? grid[i] : 1});
  }
  return absl::OkStatus();
}

absl::Status Bins(Draft& draft) {
  const Recipe& recipe = draft.recipe();
  const bool types_bins = recipe.dtype && IsInteger(*recipe.dtype) && !draft.Given("weights");
  const DType dtype = types_bins ? *recipe.dtype : recipe.index_dtype;
  const int64_t least = draft.Get<int64_t>("minlength").value_or(0);
  const int64_t bins = least > 0 ? least : std::min<int64_t>(1024, IndexBound(dtype));
  const Shape shape = GivenEither(draft, "x", "weights").value_or(Shape{draft.size()});
  draft.AddIndices("x", shape, {bins, recipe.skew}, dtype);
  if (draft.Given("weights") || (recipe.dtype && !types_bins)) draft.AddValues("weights", shape);
  return absl::OkStatus();
}

absl::Status Gathered(Draft& draft) { return AddIndexed(draft, 1).status(); }

absl::Status Scattered(Draft& draft) {
  ABSL_ASSIGN_OR_RETURN(const Shape index, AddIndexed(draft, 16));
  draft.AddValues("src", index);
  return absl::OkStatus();
}

absl::Status Partitioned(Draft& draft) {
  draft.Suggest("num_partitions", int64_t{8});
  const int64_t count = std::max<int64_t>(draft.Get<int64_t>("num_partitions").value_or(0), 1);
  const Shape data = GivenEither(draft, "data", "partitions").value_or(Shape{draft.size()});
  draft.AddValues("data", data);
  draft.AddIndices("partitions", FirstAxis(data), {count, draft.recipe().skew});
  return absl::OkStatus();
}

absl::Status Dealt(Draft& draft) {
  const int64_t hands = draft.recipe().list_length.value_or(std::min<int64_t>(8, draft.size()));
  const std::optional<Shape> model = draft.GivenForAny("data");
  const Shape usual = {CeilDiv(draft.size(), hands)};
  std::vector<Shape> indices;
  int64_t rounds = 0;
  for (int64_t i = 0; i < hands; ++i) {
    const std::optional<Shape> given = draft.Given(ItemName("indices", i));
    const Shape data =
        draft.Given(ItemName("data", i)).value_or(model.value_or(given.value_or(usual)));
    draft.AddValues(ItemName("data", i), data);
    indices.push_back(given.value_or(FirstAxis(data)));
    rounds = std::max(rounds, ElementCount(indices.back()));
  }
  for (int64_t i = 0; i < hands; ++i) {
    draft.AddDealt(ItemName("indices", i), indices[i],
                   {i, hands, rounds, draft.recipe().unsorted.value_or(false)});
  }
  return absl::OkStatus();
}

}  // namespace tensord::make
