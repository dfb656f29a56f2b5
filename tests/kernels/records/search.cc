#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/kernels/records/record.h"

namespace tensord::test {
namespace {

// Its scores are exact, so there are many ties. Cosines are not, and the Python tests have those.
Call Sample(Sampler& s) {
  const bool long_rows = s.size() < 200 && s.OneIn(2);
  const int64_t rows = long_rows ? 9 : s.size();
  const int64_t depth = long_rows ? s.size() : s.OneOf({1, 3, s.size() < 2000 ? 67 : 8});
  const int64_t count = s.size() < 2000 ? s.OneOf({0, 1, 2, 7, 33}) : s.OneOf({1, 5});
  const Shape queries = count == 1 && s.OneIn(2) ? Shape{depth} : Shape{count, depth};
  const bool small_values = KindOf(s.other_dtype()) == Kind::kFloat;
  Call call = {{"x", s.Dense({rows, depth})},
               {"queries", s.Dense(queries, small_values ? s.other_dtype() : DType::kFloat32)},
               {"metric", s.OneIn(2) ? "dot" : "l2"},
               {"k", s.OneOf({0, 1, 10, 40, 300})}};
  if (s.OneIn(3)) call.Set({"mask", s.Dense({rows}, DType::kBool)});
  return call;
}

struct Found {
  double score;
  int64_t row;
};

std::vector<Found> RankRows(const Call& call, int64_t query) {
  const Array& x = call.Get("x");
  const Array& queries = call.Get("queries");
  const bool distance = call.Get<std::string>("metric") == "l2";
  std::vector<Found> found;
  for (int64_t row = 0; row < x.shape[0]; ++row) {
    if (call.Find("mask") != nullptr && call.Get("mask").values[row].is_zero()) continue;
    double score = 0;
    for (int64_t i = 0; i < x.shape[1]; ++i) {
      const double a = x.values[row * x.shape[1] + i].z.real();
      const double b = queries.values[query * x.shape[1] + i].z.real();
      score += distance ? (a - b) * (a - b) : a * b;
    }
    found.push_back({score, row});
  }
  std::ranges::stable_sort(found, [&](const Found& a, const Found& b) {
    if (std::isnan(a.score) || std::isnan(b.score)) return !std::isnan(a.score);
    return distance ? a.score < b.score : a.score > b.score;
  });
  const double infinity = std::numeric_limits<double>::infinity();
  found.resize(call.Get<int64_t>("k"), {distance ? infinity : -infinity, -1});
  return found;
}

Arrays Search(const Call& call) {
  Shape shape = call.Get("queries").shape;
  const int64_t count = shape.size() == 1 ? 1 : shape[0];
  shape.back() = call.Get<int64_t>("k");
  Arrays results = {{DType::kFloat32, shape}, {DType::kInt64, shape}};
  for (int64_t query = 0; query < count; ++query) {
    for (const auto& [score, row] : RankRows(call, query)) {
      results[0].values.push_back({score});
      results[1].values.push_back(Number::Integer(row));
    }
  }
  return results;
}

}  // namespace

std::vector<Record> SearchRecords() { return {{"Search", Sample, Search}}; }

}  // namespace tensord::test
