// The search for the best rows of a matrix.

#include <bit>
#include <optional>
#include <string>

#include "absl/status/status_macros.h"
#include "kernels/ops/operands/makers.h"
#include "kernels/ops/row.h"
#include "kernels/ops/rules.h"

namespace tensord {
namespace {

using Metric = primitive::Nearest::Metric;

constexpr int64_t kUsualK = 10;
constexpr int64_t kMostRows = (int64_t{1} << 31) - 1;

absl::StatusOr<Metric> ParseMetric(std::string_view name) {
  if (name.empty() || name == "dot") return Metric::kDot;
  if (name == "cosine") return Metric::kCosine;
  if (name == "l2") return Metric::kSquaredDistance;
  return Error(Reason::kInvalidArgument, R"(metric must be "dot", "cosine" or "l2")");
}

absl::Status CheckOperands(const Dense& x, const Dense& queries, const std::optional<Dense>& mask) {
  const Shaped named_x = {"x", x.shape()};
  const Shaped named_queries = {"queries", queries.shape()};
  ABSL_RETURN_IF_ERROR(CheckRank(named_x, 2));
  if (x.dim(0) > kMostRows) {
    return Error(Reason::kShapeMismatch, named_x, "; it must have at most ", kMostRows, " rows");
  }
  if (queries.rank() < 1 || queries.rank() > 2 || queries.shape().back() != x.dim(1)) {
    return Mismatch(named_x, named_queries, "queries must be [", x.dim(1), "] or [q,", x.dim(1),
                    "]");
  }
  if (IsComplex(queries.dtype())) {
    return Error(Reason::kUnsupportedDtype, "queries is ", queries.dtype(), "; it must be real");
  }
  if (!mask || mask->shape() == Shape{x.dim(0)}) return absl::OkStatus();
  return Mismatch(named_x, {"mask", mask->shape()}, "mask must be [", x.dim(0), "]");
}

Dense AsMatrix(const Dense& queries) {
  return queries.rank() == 2 ? queries : queries.Reshaped({1, queries.dim(0)});
}

// The results have the rank of the queries.
Dense LikeQueries(const Dense& results, const Dense& queries) {
  return queries.rank() == 2 ? results : results.Selected(0, 0);
}

primitive::Nearest AddNearest(Builder& b, const Dense& x, const Dense& queries, int64_t k,
                              Metric metric, const Dense& mask) {
  const Shape shape = {queries.dim(0), k};
  primitive::Nearest step = {x,
                             b.Cast(queries, DType::kFloat32),
                             metric,
                             mask ? b.Cast(mask, DType::kBool) : mask,
                             b.New(DType::kFloat32, shape),
                             b.New(DType::kInt64, shape)};
  b.Add(step);
  return step;
}

absl::StatusOr<std::vector<Tensor>> SearchRows(Builder& b, const Dense& x, const Dense& queries,
                                               std::optional<int64_t> k,
                                               const std::string& metric_name,
                                               const std::optional<Dense>& mask) {
  ABSL_RETURN_IF_ERROR(CheckOperands(x, queries, mask));
  ABSL_RETURN_IF_ERROR(CheckNotNegative("k", k.value_or(kUsualK)));
  ABSL_ASSIGN_OR_RETURN(const Metric metric, ParseMetric(metric_name));
  const primitive::Nearest found =
      AddNearest(b, x, AsMatrix(queries), k.value_or(kUsualK), metric, mask.value_or(Dense()));
  return std::vector<Tensor>{LikeQueries(found.scores, queries),
                             LikeQueries(found.indices, queries)};
}

// The arguments of one valid call.
struct SearchCall {
  static constexpr size_t kArguments = 5;

  explicit SearchCall(std::span<const Argument> arguments)
      : x(DenseIn(arguments[0])),
        queries(DenseIn(arguments[1])),
        count(AsMatrix(queries).dim(0)),
        k(std::holds_alternative<int64_t>(arguments[2]) ? std::get<int64_t>(arguments[2])
                                                        : kUsualK),
        metric(*ParseMetric(std::get<std::string>(arguments[3]))),
        mask(DenseIn(arguments[4])) {}

  Dense x;
  Dense queries;
  int64_t count;
  int64_t k;
  Metric metric;
  Dense mask;
};

std::optional<Merging::Offer> OfferSearch(std::span<const Argument> arguments) {
  // More queries than this already keep the processor busy, not the memory.
  constexpr int64_t kMostQueries = 16;
  const SearchCall call(arguments);
  if (call.count > kMostQueries) return std::nullopt;
  // All get the greatest k among them, so those far apart do not mix.
  const int64_t size_class = std::bit_width(static_cast<uint64_t>(call.k) / 256);
  return Merging::Offer{size_class * 4 + static_cast<int64_t>(call.metric), call.count, 128};
}

absl::StatusOr<std::vector<Tensor>> SearchTogether(const Op& /*op*/, Builder& b,
                                                   std::span<const Argument> arguments) {
  std::vector<SearchCall> calls;
  int64_t count = 0;
  int64_t k = 0;
  for (size_t at = 0; at < arguments.size(); at += SearchCall::kArguments) {
    const SearchCall& call = calls.emplace_back(arguments.subspan(at));
    count += call.count;
    k = std::max(k, call.k);
  }
  const SearchCall& first = calls.front();
  const Dense queries = b.New(DType::kFloat32, {count, first.x.dim(1)});
  for (int64_t at = 0; const SearchCall& call : calls) {
    b.MapInto(queries.Sliced(0, at, call.count), Expr(call.queries).As(DType::kFloat32));
    at += call.count;
  }
  const primitive::Nearest found = AddNearest(b, first.x, queries, k, first.metric, first.mask);
  std::vector<Tensor> results;
  for (int64_t at = 0; const SearchCall& call : calls) {
    for (const Dense& all : {found.scores, found.indices}) {
      const Dense own = b.Copy(all.Sliced(0, at, call.count).Sliced(1, 0, call.k));
      results.emplace_back(LikeQueries(own, call.queries));
    }
    at += call.count;
  }
  return results;
}

}  // namespace

std::vector<Op> SearchOps() {
  static const auto* const kMerging = new Merging{{0, 4}, OfferSearch, SearchTogether};
  return {Row<SearchRows>("Search", {"x", Apart("queries"), "k", "metric", Apart("mask")},
                          {DType::kInt8, DType::kFloat16, DType::kBfloat16, DType::kFloat32},
                          make::Searched, kMerging)};
}

}  // namespace tensord
