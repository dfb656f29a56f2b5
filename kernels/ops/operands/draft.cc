#include "kernels/ops/operands/draft.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "kernels/core/error.h"
#include "kernels/ops/operands/random.h"
#include "kernels/ops/rules.h"

namespace tensord {
namespace {

constexpr int64_t kLongestList = 1024;

// "tensors" for "tensors[1]".
std::string_view FieldOf(std::string_view name) { return name.substr(0, name.find('[')); }

size_t PositionOf(const Op& op, std::string_view name) {
  return std::ranges::find(op.parameters, FieldOf(name), &Parameter::name) - op.parameters.begin();
}

absl::Status CheckShare(std::string_view name, double value) {
  if (value >= 0 && value <= 1) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, name, " is ", value, "; it must be from 0 to 1");
}

absl::Status CheckRecipe(const Op& op, const Recipe& recipe) {
  if (recipe.size.value_or(1) < 1) {
    return Error(Reason::kInvalidArgument, "size is ", *recipe.size, "; it must be at least 1");
  }
  if (const int64_t length = recipe.list_length.value_or(1); length < 1 || length > kLongestList) {
    return Error(Reason::kInvalidArgument, "list_length is ", length, "; it must be from 1 to ",
                 kLongestList);
  }
  if (recipe.dtype && !op.dtypes.contains(*recipe.dtype)) {
    return Error(Reason::kUnsupportedDtype, "dtype is ", *recipe.dtype, "; ", op.name, " takes ",
                 op.dtypes.ToString(), " dtypes");
  }
  if (!IsInteger(recipe.index_dtype)) {
    return Error(Reason::kUnsupportedDtype, "index_dtype is ", recipe.index_dtype,
                 "; it must be an integer dtype");
  }
  ABSL_RETURN_IF_ERROR(CheckShare("density", recipe.density.value_or(0)));
  ABSL_RETURN_IF_ERROR(CheckShare("skew", recipe.skew));
  for (const auto& [name, shape] : recipe.shapes) {
    ABSL_RETURN_IF_ERROR(WithContext(name.substr(0, 64), CheckShape(shape)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Blueprint> DrawUp(const Op& op, const Recipe& recipe, std::vector<Argument> blank) {
  ABSL_RETURN_IF_ERROR(CheckRecipe(op, recipe));
  Draft draft(op, recipe, std::move(blank));
  ABSL_RETURN_IF_ERROR(op.make(draft));
  return std::move(draft).Finish();
}

int64_t IndexBound(DType dtype) {
  const int64_t bits = 8 * SizeOf(dtype) - (IsUnsigned(dtype) ? 0 : 1);
  return bits >= 63 ? kMaxInt64 : int64_t{1} << bits;
}

Draft::Draft(const Op& op, const Recipe& recipe, std::vector<Argument> blank)
    : op_(op), recipe_(recipe), blueprint_{.arguments = std::move(blank)} {
  for (const auto& [name, value] : recipe.parameters) {
    blueprint_.arguments[PositionOf(op, name)] = value;
  }
}

const Argument* Draft::Find(std::string_view name) const {
  const size_t position = PositionOf(op_, name);
  return position < op_.parameters.size() ? &blueprint_.arguments[position] : nullptr;
}

std::optional<Shape> Draft::Given(std::string_view name) const {
  auto given = recipe_.shapes.find(name);
  if (given == recipe_.shapes.end()) given = recipe_.shapes.find(FieldOf(name));
  return given == recipe_.shapes.end() ? std::nullopt : std::optional(given->second);
}

std::optional<Shape> Draft::GivenForAny(std::string_view list) const {
  for (const auto& [name, shape] : recipe_.shapes) {
    if (FieldOf(name) == list) return shape;
  }
  return std::nullopt;
}

int Draft::RankForAxes(int usual) const {
  std::vector<int64_t> axes = Get<std::vector<int64_t>>("axes").value_or(std::vector<int64_t>());
  axes.push_back(Get<int64_t>("axis").value_or(0));
  int64_t front = 0;
  int64_t back = 0;
  for (int64_t axis : axes) {
    const int64_t bounded = std::clamp<int64_t>(axis, -kMaxRank, kMaxRank - 1);
    front = std::max(front, bounded + 1);
    back = std::max(back, -bounded);
  }
  const auto listed = std::min<int64_t>(std::ssize(axes) - 1, kMaxRank);
  return static_cast<int>(std::max<int64_t>({usual, front, back, listed}));
}

void Draft::Suggest(std::string_view name, Argument value) {
  if (recipe_.parameters.contains(name)) return;
  blueprint_.arguments[PositionOf(op_, name)] = std::move(value);
}

uint64_t Draft::Key(std::string_view purpose, std::string_view name) const {
  uint64_t key = random::Bits(recipe_.seed, 0);
  for (unsigned char letter : absl::StrCat(purpose, " ", name)) key = random::Bits(key, letter);
  return key;
}

Dense Draft::New(std::string_view name, DType dtype, const Shape& shape) {
  if (!IsAddressable(dtype, shape)) {
    status_.Update(Error(Reason::kTooLarge, name, " needs a ", dtype, " tensor of shape ",
                         FormatShape(shape), ", which can never fit in memory"));
  }
  if (!status_.ok()) return {};
  blueprint_.buffers.push_back(std::make_shared<Buffer>(ElementCount(shape) * SizeOf(dtype)));
  return {blueprint_.buffers.back(), dtype, shape};
}

void Draft::Store(std::string_view name, Operand operand) {
  declared_.emplace_back(name);
  Argument& argument = blueprint_.arguments[PositionOf(op_, name)];
  if (auto* list = std::get_if<std::vector<Operand>>(&argument)) {
    list->push_back(std::move(operand));
  } else {
    argument = std::move(operand);
  }
}

Dense Draft::Declare(std::string_view name, DType dtype, const Shape& shape) {
  // The recipe has put a scalar there.
  if (recipe_.parameters.contains(name)) return {};
  Dense tensor = New(name, dtype, Given(name).value_or(shape));
  if (tensor) Store(name, tensor);
  return tensor;
}

void Draft::CheckIndicesFit(std::string_view name, DType dtype, int64_t count, int64_t bound) {
  if (count == 0) return;
  if (bound < 1) {
    status_.Update(Error(Reason::kShapeMismatch, name,
                         " has nothing to point at; give it an empty shape too"));
  } else if (bound > IndexBound(dtype)) {
    status_.Update(Error(Reason::kUnsupportedDtype, name, " needs indices up to ", bound - 1,
                         ", which ", dtype, " cannot hold; use a wider dtype or a smaller size"));
  }
}

void Draft::AddValues(std::string_view name, const Shape& shape, ValueDraw draw,
                      std::optional<DType> dtype) {
  if (const Dense out = Declare(name, dtype.value_or(value_dtype()), shape)) {
    blueprint_.fills.push_back(FillValues(out, Key("values", name), draw));
  }
}

void Draft::AddIndices(std::string_view name, const Shape& shape, IndexDraw draw,
                       std::optional<DType> dtype) {
  const Dense out = Declare(name, dtype.value_or(recipe_.index_dtype), shape);
  if (!out) return;
  CheckIndicesFit(name, out.dtype(), out.size(), draw.bound);
  if (draw.only_axis >= out.rank()) draw.only_axis.reset();
  blueprint_.fills.push_back(FillIndices(out, Key("indices", name), draw));
}

void Draft::AddDealt(std::string_view name, const Shape& shape, Deal deal) {
  const Dense out = Declare(name, recipe_.index_dtype, shape);
  if (!out) return;
  CheckIndicesFit(name, out.dtype(), out.size(), SaturatingMul(deal.hands, deal.rounds));
  blueprint_.fills.push_back(FillDealt(out, Key("deal", FieldOf(name)), deal));
}

void Draft::AddSparse(std::string_view name, const Entries& entries) {
  if (recipe_.parameters.contains(name)) return;
  const Shape& shape = entries.shape;
  const bool is_matrix = shape.size() == 2;
  if (recipe_.layout == Recipe::Layout::kCsr && !is_matrix) {
    status_.Update(Error(Reason::kShapeMismatch, Shaped{name, shape}, "; CSR needs rank 2"));
  }
  const bool csr = is_matrix && recipe_.layout != Recipe::Layout::kCoo;
  const int64_t count = std::min(entries.count, MostEntries(shape));
  const Dense offsets = csr ? New(name, DType::kInt64, {SaturatingAdd(shape[0], 1)}) : Dense();
  const Dense keys = New(name, DType::kInt64, {count, csr ? 1 : std::ssize(shape)});
  const Dense values = New(name, entries.bound ? recipe_.index_dtype : value_dtype(), {count});
  if (!status_.ok()) return;

  const Sparse out = Sparse::Unchecked(shape, offsets, keys, values,
                                       !recipe_.unsorted.value_or(entries.usually_unsorted));
  Store(name, out);
  const uint64_t pattern = Key("pattern", entries.pattern.empty() ? name : entries.pattern);
  std::ranges::move(FillCoordinates(out, pattern, recipe_.skew),
                    std::back_inserter(blueprint_.fills));
  if (entries.bound) CheckIndicesFit(name, values.dtype(), count, *entries.bound);
  const uint64_t key = Key("values", name);
  blueprint_.fills.push_back(entries.bound ? FillIndices(values, key, {*entries.bound})
                                           : FillValues(values, key, {.density = 1}));
}

absl::StatusOr<Blueprint> Draft::Finish() && {
  ABSL_RETURN_IF_ERROR(status_);
  for (const auto& [name, shape] : recipe_.shapes) {
    if (std::ranges::count(declared_, name) + std::ranges::count(declared_, name, FieldOf) > 0) {
      continue;
    }
    constexpr size_t kMostListed = 16;
    const auto listed = std::span(declared_).first(std::min(declared_.size(), kMostListed));
    return Error(Reason::kInvalidArgument, "shapes names \"", name.substr(0, 64),
                 "\", but the operands are ", absl::StrJoin(listed, ", "),
                 declared_.size() > kMostListed ? " and more" : "");
  }
  return std::move(blueprint_);
}

}  // namespace tensord
