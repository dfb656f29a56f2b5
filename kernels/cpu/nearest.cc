// Nearest: each worker scores blocks of rows, and keeps only those that could still be among the
// best.

#include <algorithm>
#include <array>
#include <limits>

#include "absl/status/status_macros.h"
#include "hwy/contrib/sort/vqsort.h"
#include "kernels/core/ranking.h"
#include "kernels/cpu/cast.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/products/scores.h"

namespace tensord::cpu {
namespace {

using Metric = primitive::Nearest::Metric;
using ranking::Key;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// Up to here the queries take turns over each block, which is as fast as memory delivers it.
constexpr int64_t kFewQueries = 3;
constexpr int64_t kMostBatch = 256;
constexpr int64_t kMostBlockRows = int64_t{8} * kRowGroup;
// A block of rows stays in the first-level cache, and a batch of queries in the second.
constexpr int64_t kBlockBytes = 16 << 10;
constexpr int64_t kBatchBytes = 256 << 10;

struct Layout {
  Layout(const CpuOptions& options, const primitive::Nearest& p)
      : depth(p.rows.dim(1)),
        k(std::min(p.scores.dim(1), p.rows.dim(0))),
        room(k + std::max<int64_t>(k, 32)),
        in_panels(p.queries.dim(0) > kFewQueries),
        converts(in_panels && p.rows.dtype() != DType::kFloat32) {
    const int64_t row_bytes = std::max<int64_t>(depth, 1) * 4;
    const int64_t fitting = kBatchBytes / row_bytes / kWidestPanel * kWidestPanel;
    batch = std::min(p.queries.dim(0),
                     std::clamp<int64_t>(fitting, int64_t{2} * kWidestPanel, kMostBatch));
    batches = CeilDiv(p.queries.dim(0), batch);
    block_rows = std::min(RoundUp(CeilDiv(kBlockBytes, row_bytes), kRowGroup), kMostBlockRows);
    row_work = SaturatingMul(depth + 16, CeilDiv(batch, 8)) / 2;
    batch_work = SaturatingAdd(SaturatingMul(p.rows.dim(0), row_work),
                               SaturatingMul(p.scores.dim(1), batch));
    const int64_t workers = Workers(options, SaturatingMul(batch_work, batches));
    queries = {SaturatingMul(in_panels ? RoundUp(batch, kWidestPanel) : batch, row_bytes), workers};
    keys = {SaturatingMul(batch * room, sizeof(Key)), workers};
    if (converts) converted = {SaturatingMul(block_rows, row_bytes), workers};
  }

  int64_t depth;
  // How many rows can be among the best, and how many candidates wait for a cull.
  int64_t k;
  int64_t room;
  bool in_panels;
  bool converts;
  // The queries that share one pass.
  int64_t batch;
  int64_t batches;
  int64_t block_rows;
  int64_t row_work;
  int64_t batch_work;
  Slots queries;
  Slots keys;
  Slots converted;
};

// One worker's candidates for one batch of queries.
class alignas(64) Ranker {
 public:
  Ranker(const primitive::Nearest& p, const Layout& layout, float* queries, Key* keys,
         float* converted)
      : p_(p), layout_(layout), queries_(queries), keys_(keys), converted_(converted) {}

  // Does nothing if it is at this batch already.
  void Start(int64_t batch) {
    if (at(batch)) return;
    first_query_ = batch * layout_.batch;
    count_ = static_cast<int>(std::min(layout_.batch, p_.queries.dim(0) - first_query_));
    sizes_.fill(0);
    floors_.fill(kInfinity);
    std::fill_n(floors_.begin(), count_, -kInfinity);
    PackQueries();
  }
  bool at(int64_t batch) const { return first_query_ == batch * layout_.batch; }
  int count() const { return count_; }

  void Score(const Context& context, int64_t begin, int64_t end) {
    const bool* mask = p_.mask ? p_.mask.data<bool>() : nullptr;
    std::array<int64_t, kMostBlockRows> rows;
    while (begin < end && !context.cancelled()) {
      int count = 0;
      for (; begin < end && count < layout_.block_rows; ++begin) {
        rows[count] = begin;
        count += mask == nullptr || mask[begin] ? 1 : 0;
      }
      if (count > 0) ScoreBlock(std::span(rows).first(count));
    }
  }

  void Absorb(const Ranker& other, int query) {
    for (Key key : other.Candidates(query)) Add(query, key);
  }

  void WriteResults(int query) {
    Cull(query);
    const std::span<Key> best = Candidates(query);
    hwy::VQSort(best.data(), best.size(), hwy::SortDescending());
    const int64_t places = p_.scores.dim(1);
    const int64_t first = (first_query_ + query) * places;
    for (int64_t i = 0; i < places; ++i) {
      const Key key = i < std::ssize(best) ? best[i] : 0;
      p_.scores.data<float>()[first + i] =
          ranking::ResultOf(key, p_.metric == Metric::kSquaredDistance);
      p_.indices.data<int64_t>()[first + i] = ranking::RowOf(key);
    }
  }

 private:
  std::span<Key> Candidates(int query) const {
    return {keys_ + query * layout_.room, static_cast<size_t>(sizes_[query])};
  }

  void PackQueries() {
    const int64_t depth = layout_.depth;
    const int64_t width = layout_.in_panels ? PanelWidth() : 1;
    std::fill_n(queries_, RoundUp(count_, width) * depth, 0.0F);
    for (int query = 0; query < count_; ++query) {
      const float* from = p_.queries.data<float>() + (first_query_ + query) * depth;
      const double factor = p_.metric == Metric::kCosine ? ranking::InverseLength(from, depth) : 1;
      float* to = queries_ + query / width * width * depth + query % width;
      for (int64_t i = 0; i < depth; ++i) to[i * width] = static_cast<float>(from[i] * factor);
    }
  }

  void ScoreBlock(std::span<const int64_t> rows) {
    const int64_t depth = layout_.depth;
    const DType dtype = p_.rows.dtype();
    const CastLoop widen = layout_.converts ? FindCastLoop(dtype, DType::kFloat32) : nullptr;
    const std::byte* const start = p_.rows.bytes();
    const int64_t row_bytes = depth * SizeOf(dtype);
    const auto count = static_cast<int>(rows.size());
    std::array<const std::byte*, kMostBlockRows> places;
    for (int i = 0; i < count; ++i) {
      places[i] = start + rows[i] * row_bytes;
      if (widen == nullptr) continue;
      widen(places[i], converted_ + i * depth, depth);
      places[i] = reinterpret_cast<const std::byte*>(converted_ + i * depth);
    }
    std::fill(places.begin() + count, places.begin() + RoundUp(count, kRowGroup), places[0]);
    const RowBlock block = {p_.metric, dtype, depth, places.data(), count};
    int first = 0;
    const auto offer = [&](int row, int query, float score) {
      Add(first + query, ranking::KeyOf(score, rows[row]));
    };
    if (layout_.in_panels) return ScoreMany(block, queries_, count_, floors_.data(), offer);
    for (; first < count_; ++first)
      ScoreOne(block, queries_ + first * depth, &floors_[first], offer);
  }

  void Add(int query, Key key) {
    keys_[query * layout_.room + sizes_[query]] = key;
    if (++sizes_[query] == layout_.room) Cull(query);
  }

  void Cull(int query) {
    if (sizes_[query] <= layout_.k) return;
    const std::span<Key> keys = Candidates(query);
    hwy::VQSelect(keys.data(), keys.size(), layout_.k - 1, hwy::SortDescending());
    sizes_[query] = layout_.k;
    floors_[query] = ranking::ScoreOf(keys[layout_.k - 1]);
  }

  const primitive::Nearest& p_;
  const Layout& layout_;
  float* const queries_;
  Key* const keys_;
  float* const converted_;
  int64_t first_query_ = -1;
  int count_ = 0;
  std::array<int64_t, kMostBatch> sizes_;
  // A score below its query's floor cannot be among the best.
  std::array<float, kMostBatch> floors_;
};

absl::Status ShareOutBatches(const Context& context, const Layout& layout, int64_t rows,
                             std::span<Ranker> rankers) {
  return context.ForEachPiece(layout.batches, static_cast<int>(rankers.size()),
                              [&](int64_t batch, int worker) {
                                Ranker& ranker = rankers[worker];
                                ranker.Start(batch);
                                ranker.Score(context, 0, rows);
                                for (int query = 0; query < ranker.count(); ++query)
                                  ranker.WriteResults(query);
                              });
}

absl::Status ShareOutRows(const Context& context, const Layout& layout, int64_t rows, int64_t batch,
                          std::span<Ranker> rankers) {
  Ranker& first = rankers.front();
  first.Start(batch);
  ABSL_RETURN_IF_ERROR(
      context.ForEachRange(rows, layout.row_work, [&](int64_t begin, int64_t end, int worker) {
        rankers[worker].Start(batch);
        rankers[worker].Score(context, begin, end);
      }));
  return context.ForEachRange(first.count(), 16 * layout.k, [&](int64_t begin, int64_t end, int) {
    for (auto query = static_cast<int>(begin); query < end; ++query) {
      for (const Ranker& other : rankers.subspan(1)) {
        if (other.at(batch)) first.Absorb(other, query);
      }
      first.WriteResults(query);
    }
  });
}

}  // namespace

int64_t ScratchBytes(const CpuOptions& options, const primitive::Nearest& p) {
  if (p.scores.size() == 0) return 0;
  const Layout layout(options, p);
  return SaturatingSum({layout.queries.bytes(), layout.keys.bytes(), layout.converted.bytes()});
}

absl::Status Run(const Context& context, const primitive::Nearest& p) {
  if (p.scores.size() == 0) return absl::OkStatus();
  const Layout layout(context.options(), p);
  ABSL_ASSIGN_OR_RETURN(const Scratch queries, context.NewScratch(layout.queries));
  ABSL_ASSIGN_OR_RETURN(const Scratch keys, context.NewScratch(layout.keys));
  ABSL_ASSIGN_OR_RETURN(const Scratch converted, context.NewScratch(layout.converted));
  std::vector<Ranker> rankers;
  rankers.reserve(layout.keys.count);
  for (int64_t worker = 0; worker < layout.keys.count; ++worker) {
    rankers.emplace_back(p, layout, queries.get<float>(worker), keys.get<Key>(worker),
                         converted.get<float>(worker));
  }
  const int64_t rows = p.rows.dim(0);
  if (layout.batches >= 4 * std::ssize(rankers))
    return ShareOutBatches(context, layout, rows, rankers);
  for (int64_t batch = 0; batch < layout.batches; ++batch) {
    ABSL_RETURN_IF_ERROR(ShareOutRows(context, layout, rows, batch, rankers));
  }
  return absl::OkStatus();
}

}  // namespace tensord::cpu
