// Atomic additions of integers give the same total in any order. So floats are added as integers:
// in fixed point, wide enough for every bit of every term, and cut into limbs that cannot overflow.
// Most terms lie within the top limb, and take one atomic addition.

#include "kernels/cuda/exact_sums.h"

#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "kernels/cuda/algorithms.h"
#include "kernels/cuda/hot_cells.h"
#include "kernels/cuda/scatter_cells.h"

namespace tensord::cuda {
namespace {

constexpr int kMostLimbs = 4;
// Within these, no power of two that scales a term overflows.
constexpr int64_t kMostExponent = 768;

struct FixedPoint {
  int limbs = 1;
  // A term times this has the top limb's part before its point.
  double scale = 1;
  // What one limb is worth of the next.
  double radix = 1;
};

// Of every limb of every cell. With more, sorting takes less time and memory.
int64_t MostTotals(const primitive::Scatter& p) { return 2 * p.index.size(); }

bool MayAddExactly(const primitive::Scatter& p) {
  return p.add && !IsComplex(p.out.dtype()) && p.out.size() <= p.index.size();
}

// Infinities and NaNs get 1024.
TENSORD_DEVICE int64_t ExponentOf(double value) {
  return static_cast<int64_t>((formulas::BitCast<uint64_t>(value) >> 52U) & 0x7FFU) - 1023;
}

template <typename T>
struct IncludeExponents {
  static constexpr int kItems = 8;

  TENSORD_DEVICE void operator()(const Batch<kItems>& batch, Extremes& seen) const {
    T values[kItems];
    terms.Load(batch.positions, values);
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      if (values[i] != 0) seen.Include(ExponentOf(values[i]));
    }
    if (batch.positions[0] >= cells) return;
    out.Load(Batch<kItems>(batch.positions[0], kThreads, cells).positions, values);
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      // A total of 0 does not tell whether -0.0 stays as it is.
      if (formulas::BitCast<int64_t>(double{values[i]}) == INT64_MIN) seen.Include(INT64_MAX);
    }
  }

  ViewReader terms;
  ViewReader out;
  int64_t cells;
};

template <typename T>
absl::StatusOr<std::optional<FixedPoint>> ChooseFixedPoint(const Context& context,
                                                           const primitive::Scatter& p) {
  const IncludeExponents<T> include = {ViewReader(p.src), ViewReader(p.out), p.out.size()};
  ABSL_ASSIGN_OR_RETURN(const Extremes exponents,
                        AwaitExtremes(context, p.out, p.index.size(), include));
  if (exponents.least > exponents.greatest) return FixedPoint();
  if (exponents.least < -kMostExponent || exponents.greatest > kMostExponent) return std::nullopt;
  const int limb_bits =
      63 - static_cast<int>(std::bit_width(static_cast<uint64_t>(p.index.size())));
  const int64_t bits = exponents.greatest - exponents.least + std::numeric_limits<T>::digits;
  const int64_t limbs = CeilDiv(bits, limb_bits);
  if (limbs > kMostLimbs || limbs * p.out.size() > MostTotals(p)) return std::nullopt;
  const int top = static_cast<int>(exponents.greatest) + 1;
  return FixedPoint{static_cast<int>(limbs), std::ldexp(1.0, limb_bits - top),
                    std::ldexp(1.0, limb_bits)};
}

template <typename T>
struct AddTerms {
  static constexpr int kItems = 4;
  using Items = Batch<kItems>;

  struct Shared {
    HotCells<SplitTotal, 11> hot;
    BlockExtremes extremes;
  };

  TENSORD_DEVICE void operator()(const Block& block, Shared& shared) const {
    shared.hot.Start(block, cells << limb_bits, [&](int thread) {
      int64_t cell[1];
      int64_t offset[1];
      Extremes ignored = Extremes::None();
      finder.Find({Items::OfTile(block.index, thread, count).positions[0]}, cell, offset, ignored);
      for (int limb = 0; limb < format.limbs; ++limb) shared.hot.Nominate(Place(cell[0], limb));
    });
    block.Each([&](int thread) {
      Extremes seen = Extremes::None();
      for (int64_t tile = block.index; tile * Items::kTileSize < count; tile += block.count) {
        AddBatch(Items::OfTile(tile, thread, count), shared, seen);
      }
      shared.extremes.seen[thread] = seen;
    });
    shared.hot.Finish(block, cells << limb_bits,
                      [&](int64_t place, int64_t total) { AtomicAdd(TotalAt(place), total); });
    if (range != nullptr) shared.extremes.Report(block, range, /*alone=*/false);
  }

  TENSORD_DEVICE void AddBatch(const Items& batch, Shared& shared, Extremes& seen) const {
    int64_t found[kItems];
    int64_t offsets[kItems];
    T terms[kItems];
    finder.Find(batch.positions, found, offsets, seen);
    LoadBatch(dtype, src, offsets, terms);
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      if (i < batch.size) AddTerm(found[i], terms[i], shared);
    }
  }

  TENSORD_DEVICE void AddTerm(int64_t cell, T term, Shared& shared) const {
    if constexpr (formulas::Integral<T>) {
      Add(cell, term, shared);
    } else {
      double rest = term * format.scale;
      for (int limb = 0; limb < format.limbs && rest != 0; ++limb) {
        const double whole = trunc(rest);
        if (whole != 0) Add(Place(cell, limb), static_cast<int64_t>(whole), shared);
        rest = (rest - whole) * format.radix;
      }
    }
  }

  TENSORD_DEVICE void Add(int64_t place, int64_t amount, Shared& shared) const {
    if (!shared.hot.TryAdd(place, cells << limb_bits, amount)) AtomicAdd(TotalAt(place), amount);
  }

  // A cell's limbs get neighbouring slots, but in memory the top limbs lie together for the cache.
  TENSORD_DEVICE int64_t Place(int64_t cell, int limb) const { return (cell << limb_bits) + limb; }
  TENSORD_DEVICE int64_t* TotalAt(int64_t place) const {
    return totals + (place & ((1 << limb_bits) - 1)) * cells + (place >> limb_bits);
  }

  ScatterCells finder;
  const std::byte* src;
  DType dtype;
  int64_t count;
  FixedPoint format;
  int limb_bits;
  int64_t cells;
  int64_t* totals;
  int64_t* range;
};

template <bool kFloats>
struct AddTotals {
  TENSORD_DEVICE void operator()(int64_t cell) const {
    const int64_t offset = places.Offset(cell);
    if constexpr (kFloats) {
      double total = 0;
      for (int limb = format.limbs - 1; limb >= 0; --limb) {
        total = total / format.radix + static_cast<double>(totals[limb * cells + cell]);
      }
      if (total == 0) return;
      StoreFrom(LoadAs<double>(dtype, out, offset) + total / format.scale, dtype, out, offset);
    } else {
      StoreFrom(formulas::Add()(LoadAs<int64_t>(dtype, out, offset), totals[cell]), dtype, out,
                offset);
    }
  }

  const int64_t* totals;
  int64_t cells;
  FixedPoint format;
  Indexer<1> places;
  std::byte* out;
  DType dtype;
};

template <typename T>
absl::StatusOr<bool> AddAs(const Context& context, const primitive::Scatter& p) {
  constexpr bool kFloats = !formulas::Integral<T>;
  FixedPoint format;
  if constexpr (kFloats) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<FixedPoint> chosen, ChooseFixedPoint<T>(context, p));
    if (!chosen) return false;
    format = *chosen;
  }
  const int64_t cells = p.out.size();
  Scratch scratch(context);
  ABSL_ASSIGN_OR_RETURN(int64_t* totals, scratch.New<int64_t>(format.limbs * cells));
  ABSL_RETURN_IF_ERROR(Zero(context, totals, format.limbs * cells * sizeof(*totals)));
  int64_t* range = RangeOrNull(p.range);
  if (range != nullptr) {
    ABSL_RETURN_IF_ERROR(ResetRange(context, range));
  }
  const AddTerms<T> add = {.finder = ScatterCells(p.index, p.axis, p.src, p.out),
                           .src = p.src.bytes(),
                           .dtype = p.src.dtype(),
                           .count = p.index.size(),
                           .format = format,
                           .limb_bits = BitsBelow(format.limbs),
                           .cells = cells,
                           .totals = totals,
                           .range = range};
  const int64_t tiles = CeilDiv(add.count, AddTerms<T>::Items::kTileSize);
  ABSL_RETURN_IF_ERROR(ForEachBlock(context, ResidentBlocks(context, tiles), add));
  ABSL_RETURN_IF_ERROR(ForEach(
      context, cells,
      AddTotals<kFloats>{totals, cells, format, IndexerOf(p.out), p.out.bytes(), p.out.dtype()}));
  return true;
}

}  // namespace

int64_t ExactSumScratchBytes(const primitive::Scatter& p) {
  return MayAddExactly(p) ? Scratch::Bytes<int64_t>(Min(kMostLimbs * p.out.size(), MostTotals(p)))
                          : 0;
}

absl::StatusOr<bool> TryAddExactly(const Context& context, const primitive::Scatter& p) {
  if (!MayAddExactly(p)) return false;
  switch (ComputeType(p.out.dtype())) {
    case DType::kFloat32:
      return AddAs<float>(context, p);
    case DType::kFloat64:
      return AddAs<double>(context, p);
    default:
      return AddAs<int64_t>(context, p);
  }
}

}  // namespace tensord::cuda
