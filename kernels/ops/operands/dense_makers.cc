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

// The shape that the recipe gives the first of `count` parameters that has one.
Shape FirstGiven(const Draft& draft, int count) {
  for (int i = 0; i < count; ++i) {
    if (const std::optional<Shape> given = draft.Given(draft.NameAt(i))) return *given;
  }
  return BalancedShape(2, draft.size());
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

absl::Status AddAlike(Draft& draft, int count) {
  const Shape shape = FirstGiven(draft, count);
  for (int i = 0; i < count; ++i) draft.AddValues(draft.NameAt(i), shape);
  return absl::OkStatus();
}

absl::Status Converted(Draft& draft) {
  draft.Suggest("dtype", std::string(IsComplex(draft.value_dtype()) ? "complex128" : "float64"));
  return AddAlike(draft, 1);
}

absl::Status Bounded(Draft& draft) {
  const bool whole = KindOf(draft.value_dtype()) < Kind::kFloat;
  for (const auto& [name, integer, real] : {std::tuple("min", 25, -0.5), {"max", 75, 0.5}}) {
    if (draft.Given(name)) {
      draft.AddValues(name, {});
    } else {
      draft.Suggest(name, Operand(whole ? Scalar(int64_t{integer}) : Scalar(real)));
    }
  }
  return AddAlike(draft, 1);
}

absl::Status Chosen(Draft& draft) {
  const Shape shape = FirstGiven(draft, 3);
  draft.AddValues("condition", shape, {draft.recipe().density.value_or(0.5)}, DType::kBool);
  for (const char* name : {"a", "b"}) draft.AddValues(name, shape);
  return absl::OkStatus();
}

absl::Status Searched(Draft& draft) {
  const Shape queries = draft.Given("queries").value_or(Shape());
  const int64_t depth = queries.empty() ? std::min<int64_t>(128, draft.size()) : queries.back();
  const Shape x =
      draft.Given("x").value_or(Shape{draft.size() / std::max<int64_t>(depth, 1), depth});
  draft.AddValues("x", x);
  draft.AddValues("queries", {x.empty() ? 0 : x.back()}, {}, DType::kFloat32);
  if (const std::optional<double> density = draft.recipe().density;
      density || draft.Given("mask")) {
    draft.AddValues("mask", FirstAxis(x), {density.value_or(0.5)}, DType::kBool);
  }
  return absl::OkStatus();
}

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
