// A merge path. The entries of both tensors, in merged order, are cut into chunks of equal length,
// whatever the rows hold. One pass marks where each entry of a chunk comes from, a scan finds where
// the chunks go, and a last pass writes an entry to a thread.

#include "kernels/cuda/algorithms.h"
#include "kernels/cuda/batch.h"
#include "kernels/cuda/steps.h"

namespace tensord::cuda {
namespace {

constexpr int kMergeChunk = 16;
// Every so many chunks are located first, which keeps the other searches short and in the cache.
constexpr int64_t kChunksPerStretch = 64;

// The entries of each side that come before a place in the merged order, and the row that it is in.
struct MergeCut {
  int64_t a;
  int64_t b;
  int64_t row;
};

struct MergeSide {
  explicit MergeSide(const primitive::Entries& entries)
      : offsets(entries.row_offsets ? entries.row_offsets.data<int64_t>() : nullptr),
        keys(entries.keys.data<int64_t>()),
        values(entries.values.bytes()),
        size(entries.values.size()) {}

  // COO counts as a single row.
  TENSORD_DEVICE int64_t Start(int64_t row) const {
    return offsets != nullptr ? offsets[row] : row * size;
  }

  int64_t* offsets;
  int64_t* keys;
  std::byte* values;
  int64_t size;
};

// Of two entries with the same coordinates, that of `a` comes first.
struct MergePath {
  TENSORD_HOST_DEVICE int64_t size() const { return a.size + b.size; }
  TENSORD_DEVICE int64_t Start(int64_t row) const { return a.Start(row) + b.Start(row); }

  // Within a row: negative if entry i of `a` is before entry j of `b`, and 0 if they are a pair.
  TENSORD_DEVICE int Compare(int64_t i, int64_t j) const {
    for (int column = 0; column < width; ++column) {
      const int64_t x = a.keys[i * width + column];
      const int64_t y = b.keys[j * width + column];
      if (x != y) return x < y ? -1 : 1;
    }
    return 0;
  }

  TENSORD_DEVICE int64_t RowOf(int64_t place, int64_t least, int64_t greatest) const {
    return FirstNot(least + 1, greatest + 1, [&](int64_t row) { return Start(row) <= place; }) - 1;
  }

  // `place` is between the two cuts.
  TENSORD_DEVICE MergeCut Locate(int64_t place, const MergeCut& low, const MergeCut& high) const {
    const int64_t row = RowOf(place, low.row, high.row);
    const int64_t least = Max(Max(a.Start(row), low.a), place - Min(b.Start(row + 1), high.b));
    const int64_t most = Min(Min(a.Start(row + 1), high.a), place - Max(b.Start(row), low.b));
    const int64_t i =
        FirstNot(least, most, [&](int64_t at) { return Compare(at, place - 1 - at) <= 0; });
    return {i, place - i, row};
  }

  MergeSide a;
  MergeSide b;
  int64_t rows;
  int width;
};

struct LocateStretches {
  TENSORD_DEVICE void operator()(int64_t stretch) const {
    const int64_t place = Min(stretch * kChunksPerStretch * kMergeChunk, path.size());
    cuts[stretch] = path.Locate(place, {0, 0, 0}, {path.a.size, path.b.size, path.rows - 1});
  }

  MergePath path;
  MergeCut* cuts;
};

// The masks have a bit for each entry of the chunk.
struct alignas(16) MergedChunk {
  // The second of a pair is dropped.
  TENSORD_DEVICE uint32_t kept() const { return from_a | ~paired; }

  int64_t first_of_a;
  uint32_t from_a;
  uint32_t paired;
};

struct MergedChunks {
  // The number of entries of the result that come before a place in the merged order.
  TENSORD_DEVICE int64_t KeptBefore(int64_t place) const {
    const int64_t chunk = place / kMergeChunk;
    const uint32_t earlier = (1U << (place % kMergeChunk)) - 1;
    return starts[chunk] + (earlier == 0 ? 0 : PopCount(chunks[chunk].kept() & earlier));
  }

  MergedChunk* chunks;
  // One more than there are chunks.
  int64_t* starts;
};

struct MarkChunks {
  TENSORD_DEVICE void operator()(int64_t chunk) const {
    const int64_t first = chunk * kMergeChunk;
    const auto length = static_cast<int>(Min(path.size() - first, kMergeChunk));
    const MergeCut high = cuts[chunk / kChunksPerStretch + 1];
    MergeCut at = path.Locate(first, cuts[chunk / kChunksPerStretch], high);
    MergedChunk marks = {at.a, 0, 0};
    int64_t a_end = path.a.Start(at.row + 1);
    int64_t b_end = path.b.Start(at.row + 1);
    bool pair_open =
        at.a > path.a.Start(at.row) && at.b < b_end && path.Compare(at.a - 1, at.b) == 0;
    for (int i = 0; i < length; ++i) {
      if (at.a == a_end && at.b == b_end) {
        at.row = path.RowOf(first + i, at.row + 1, high.row);
        a_end = path.a.Start(at.row + 1);
        b_end = path.b.Start(at.row + 1);
      }
      int order = at.a == a_end || pair_open ? 1 : -1;
      if (order < 0 && at.b < b_end) order = path.Compare(at.a, at.b);
      marks.from_a |= (order <= 0 ? 1U : 0U) << i;
      marks.paired |= (order == 0 || pair_open ? 1U : 0U) << i;
      pair_open = order == 0;
      at.a += order <= 0 ? 1 : 0;
      at.b += order <= 0 ? 0 : 1;
    }
    merged.chunks[chunk] = marks;
    merged.starts[chunk + 1] = PopCount(marks.kept() & ((1U << length) - 1));
    if (chunk == 0) merged.starts[0] = 0;
  }

  MergePath path;
  const MergeCut* cuts;
  MergedChunks merged;
};

template <typename F, typename T>
TENSORD_HOST_DEVICE T CombineBy(T a, T b) {
  if constexpr (formulas::Accepts<F, T>) {
    return F()(a, b);
  } else {
    return T{};
  }
}

template <typename T>
TENSORD_HOST_DEVICE T Combine(Formula formula, T a, T b) {
  if (formula == Formula::kAdd) return CombineBy<formulas::Add>(a, b);
  if (formula == Formula::kMinimum) return CombineBy<formulas::Minimum>(a, b);
  if (formula == Formula::kMaximum) return CombineBy<formulas::Maximum>(a, b);
  return CombineBy<formulas::BitwiseOr>(a, b);
}

struct WriteMerged {
  TENSORD_DEVICE void operator()(int64_t place) const {
    const MergedChunk marks = merged.chunks[place / kMergeChunk];
    const uint32_t bit = 1U << (place % kMergeChunk);
    if ((marks.kept() & bit) == 0) return;
    const int64_t i = marks.first_of_a + PopCount(marks.from_a & (bit - 1));
    const int64_t j = place - i;
    const int64_t to = merged.KeptBefore(place);
    const bool has_a = (marks.from_a & bit) != 0;
    const bool has_b = !has_a || (marks.paired & bit) != 0;
    VisitScalar(dtype, [&](auto zero) {
      using T = decltype(zero);
      const T x = has_a ? reinterpret_cast<const T*>(path.a.values)[i] : zero;
      const T y = has_b ? reinterpret_cast<const T*>(path.b.values)[j] : zero;
      reinterpret_cast<T*>(out.values)[to] = Combine(formula, x, y);
    });
    const int64_t* key = has_a ? path.a.keys + i * path.width : path.b.keys + j * path.width;
    for (int column = 0; column < path.width; ++column)
      out.keys[to * path.width + column] = key[column];
  }

  MergePath path;
  MergedChunks merged;
  Formula formula;
  DType dtype;
  MergeSide out;
};

struct WriteMergedOffsets {
  TENSORD_DEVICE void operator()(int64_t row) const {
    const int64_t offset = merged.KeptBefore(path.Start(row));
    if (offsets != nullptr) offsets[row] = offset;
    if (row == path.rows) *count = offset;
  }

  MergePath path;
  MergedChunks merged;
  int64_t* offsets;
  int64_t* count;
};

int64_t ChunkCount(const primitive::Union& p) {
  return CeilDiv(p.a.values.size() + p.b.values.size(), kMergeChunk);
}

int64_t CutCount(int64_t chunks) { return CeilDiv(chunks, kChunksPerStretch) + 1; }

}  // namespace

int64_t ScratchBytes(const primitive::Union& p) {
  const int64_t chunks = ChunkCount(p);
  return Scratch::Bytes<MergeCut>(CutCount(chunks)) + Scratch::Bytes<MergedChunk>(chunks) +
         Scratch::Bytes<int64_t>(chunks + 1) + AccumulateScratchBytes(chunks);
}

absl::Status Run(const Context& context, const primitive::Union& p) {
  const MergeSide out(p.out);
  const MergePath path = {MergeSide(p.a), MergeSide(p.b),
                          p.a.row_offsets ? p.a.row_offsets.size() - 1 : 1,
                          static_cast<int>(p.a.keys.dim(1))};
  const int64_t chunks = ChunkCount(p);
  if (chunks == 0) {
    ABSL_RETURN_IF_ERROR(Zero(context, p.count.bytes(), p.count.size_bytes()));
    return Zero(context, out.offsets, p.out.row_offsets ? p.out.row_offsets.size_bytes() : 0);
  }
  Scratch scratch(context);
  MergedChunks merged = {};
  ABSL_ASSIGN_OR_RETURN(MergeCut * cuts, scratch.New<MergeCut>(CutCount(chunks)));
  ABSL_ASSIGN_OR_RETURN(merged.chunks, scratch.New<MergedChunk>(chunks));
  ABSL_ASSIGN_OR_RETURN(merged.starts, scratch.New<int64_t>(chunks + 1));
  ABSL_RETURN_IF_ERROR(ForEach(context, CutCount(chunks), LocateStretches{path, cuts}));
  ABSL_RETURN_IF_ERROR(ForEach(context, chunks, MarkChunks{path, cuts, merged}));
  ABSL_RETURN_IF_ERROR(Accumulate(context, merged.starts + 1, chunks));
  ABSL_RETURN_IF_ERROR(ForEach(context, path.size(),
                               WriteMerged{path, merged, p.formula, p.out.values.dtype(), out}));
  return ForEach(context, path.rows + 1,
                 WriteMergedOffsets{path, merged, out.offsets, p.count.data<int64_t>()});
}

}  // namespace tensord::cuda
