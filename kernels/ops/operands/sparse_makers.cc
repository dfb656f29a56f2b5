#include <algorithm>
#include <cmath>

#include "absl/status/status_macros.h"
#include "kernels/ops/operands/draft.h"
#include "kernels/ops/operands/makers.h"
#include "kernels/ops/rules.h"

namespace tensord::make {
namespace {

using Entries = Draft::Entries;

constexpr int64_t kUsualEntries = int64_t{1} << 20;
constexpr double kUsualDensity = 1.0 / 256;

int64_t Rounded(double count) { return std::llround(std::min(count, 0x1p62)); }

int64_t EntriesAt(const Shape& shape, double density) {
  double count = density;
  // Capping keeps an axis of size 0 from meeting infinity.
  for (int64_t size : shape) count = std::min(count * static_cast<double>(size), 0x1p900);
  return std::max<int64_t>(Rounded(count), density > 0 ? 1 : 0);
}

// The cells in which `entries` have the recipe's density.
int64_t CellsFor(const Recipe& recipe, int64_t entries) {
  const double density = recipe.density.value_or(0) > 0 ? *recipe.density : kUsualDensity;
  return Rounded(static_cast<double>(entries) / density);
}

// One of `parts` operands that share the recipe's size. It has `shape` if that is known.
absl::StatusOr<Entries> Choose(const Draft& draft, const std::optional<Shape>& shape,
                               int64_t parts = 1) {
  const Recipe& recipe = draft.recipe();
  const int64_t count = CeilDiv(recipe.size.value_or(kUsualEntries), parts);
  if (!shape) {
    return Entries{BalancedShape(draft.RankForAxes(2), CellsFor(recipe, count)),
                   recipe.density == 0 ? 0 : count};
  }
  if (recipe.size && recipe.density) {
    return Error(Reason::kInvalidArgument, "with the shape ", FormatShape(*shape),
                 ", size and density each fix the number of entries; give one of them");
  }
  if (recipe.density) return Entries{*shape, EntriesAt(*shape, *recipe.density)};
  return Entries{*shape, recipe.size ? count : std::min(count, EntriesAt(*shape, kUsualDensity))};
}

// For an operand that follows `model` unless the recipe gives it a shape of its own.
absl::StatusOr<Entries> ChooseLike(const Draft& draft, std::string_view name,
                                   const std::optional<Shape>& model, int64_t parts = 1) {
  const std::optional<Shape> given = draft.Given(name);
  return Choose(draft, given ? given : model, parts);
}

absl::Status Add(Draft& draft, std::string_view name, const std::optional<Shape>& model = {},
                 int64_t parts = 1) {
  ABSL_ASSIGN_OR_RETURN(const Entries entries, ChooseLike(draft, name, model, parts));
  draft.AddSparse(name, entries);
  return absl::OkStatus();
}

// For an op with a dense tensor of the same shape, which is what the size then counts.
Shape AddBesideDense(Draft& draft, std::string_view name, const std::optional<Shape>& model) {
  Shape shape = draft.Given(name).value_or(model.value_or(BalancedShape(2, draft.size())));
  draft.AddSparse(name, {shape, EntriesAt(shape, draft.recipe().density.value_or(1.0 / 16))});
  return shape;
}

}  // namespace

absl::Status SparseUnary(Draft& draft) { return Add(draft, draft.NameAt(0)); }

absl::Status SparseUnsorted(Draft& draft) {
  ABSL_ASSIGN_OR_RETURN(Entries entries, Choose(draft, draft.Given(draft.NameAt(0))));
  entries.usually_unsorted = true;
  draft.AddSparse(draft.NameAt(0), entries);
  return absl::OkStatus();
}

absl::Status SparseReduced(Draft& draft) {
  if (draft.Given(draft.NameAt(0)) != Shape()) draft.Suggest("axes", std::vector<int64_t>{-1});
  return SparseUnary(draft);
}

absl::Status SparseResized(Draft& draft) {
  const auto shape = draft.Get<std::vector<int64_t>>("shape");
  if (!shape) return SparseUnary(draft);
  ABSL_RETURN_IF_ERROR(WithContext("shape", CheckShape(*shape)));
  return Add(draft, draft.NameAt(0), Shape(shape->begin(), shape->end()));
}

absl::Status SparseThinRows(Draft& draft) {
  draft.Suggest("default_value", Scalar(int64_t{1}));
  const std::optional<Shape> given = draft.Given(draft.NameAt(0));
  ABSL_ASSIGN_OR_RETURN(Entries entries, Choose(draft, given));
  // One entry a row on average leaves over a third of the rows empty.
  if (!given) {
    entries.shape = {draft.recipe().size.value_or(kUsualEntries), CellsFor(draft.recipe(), 1)};
  }
  draft.AddSparse(draft.NameAt(0), entries);
  return absl::OkStatus();
}

absl::Status SparseDensified(Draft& draft) {
  AddBesideDense(draft, draft.NameAt(0), {});
  return absl::OkStatus();
}

absl::Status MaskOrSparse(Draft& draft) {
  return draft.recipe().layout > Recipe::Layout::kDense ? SparseUnary(draft) : Mask(draft);
}

absl::Status SparsePair(Draft& draft) {
  ABSL_RETURN_IF_ERROR(Add(draft, "a", draft.Given("b")));
  return Add(draft, "b", draft.Given("a"));
}

absl::Status SparseAndAny(Draft& draft) {
  if (draft.recipe().layout != Recipe::Layout::kDense) return SparsePair(draft);
  draft.AddValues("b", AddBesideDense(draft, "a", draft.Given("b")));
  return absl::OkStatus();
}

absl::Status SparseList(Draft& draft) {
  const std::string_view list = draft.NameAt(0);
  const int64_t count = draft.recipe().list_length.value_or(2);
  for (int64_t i = 0; i < count; ++i) {
    ABSL_RETURN_IF_ERROR(Add(draft, ItemName(list, i), draft.GivenForAny(list), count));
  }
  return absl::OkStatus();
}

absl::Status SparseIds(Draft& draft) {
  draft.Suggest("vocab_size", int64_t{100});
  ABSL_ASSIGN_OR_RETURN(Entries ids, ChooseLike(draft, "ids", draft.Given("values")));
  ABSL_ASSIGN_OR_RETURN(Entries values, ChooseLike(draft, "values", draft.Given("ids")));
  ids.bound = std::max<int64_t>(draft.Get<int64_t>("vocab_size").value_or(0), 1);
  values.pattern = "ids";
  draft.AddSparse("ids", ids);
  draft.AddSparse("values", values);
  return absl::OkStatus();
}

absl::Status SparseByDense(Draft& draft) {
  const bool adjoint_a = draft.Get<bool>("adjoint_a").value_or(false);
  const bool adjoint_b = draft.Get<bool>("adjoint_b").value_or(false);
  std::optional<Shape> square;
  if (const std::optional<Shape> b = draft.Given("b"); b && b->size() == 2) {
    square = Shape(2, (*b)[adjoint_b ? 1 : 0]);
  }
  ABSL_ASSIGN_OR_RETURN(const Entries a, ChooseLike(draft, "a", square));
  ABSL_RETURN_IF_ERROR(CheckRank({"a", a.shape}, 2));
  draft.AddSparse("a", a);
  // As many columns as keep the dense tensors about the size of the sparse one.
  const int64_t longest = std::max<int64_t>({a.shape[0], a.shape[1], 1});
  const int64_t columns = std::clamp<int64_t>(a.count / longest, 1, 64);
  const int64_t inner = a.shape[adjoint_a ? 0 : 1];
  draft.AddValues("b", adjoint_b ? Shape{columns, inner} : Shape{inner, columns});
  return absl::OkStatus();
}

}  // namespace tensord::make
