// Runs of consecutive elements: finding where they start, numbering them, and summing them.

#include <algorithm>
#include <array>
#include <bit>
#include <complex>

#include "kernels/core/element.h"
#include "kernels/cpu/carry_marks.h"
#include "kernels/cpu/first_not.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/tiles.h"

namespace tensord::cpu {
namespace {

// -0.0 is the one float that adding leaves everything unchanged by.
template <typename T>
constexpr T kNothing = -T{};

// The independent sums let the compiler vectorize without changing the order of additions.
template <typename T>
T SumOf(const T* terms, int64_t count) {
  constexpr int64_t kLanes = 8;
  T sum = kNothing<T>;
  int64_t i = 0;
  if (count >= 2 * kLanes) {
    std::array<T, kLanes> lanes;
    std::copy_n(terms, kLanes, lanes.begin());
    for (i = kLanes; i + kLanes <= count; i += kLanes) {
      for (int64_t lane = 0; lane < kLanes; ++lane) lanes[lane] += terms[i + lane];
    }
    for (T lane : lanes) sum += lane;
  }
  for (; i < count; ++i) sum += terms[i];
  return sum;
}

// T is the widest type of the values' kind.
template <typename T>
absl::Status SumSegments(const Context& context, const primitive::SegmentSum& p) {
  const int64_t* offsets = p.offsets.data<int64_t>();
  const TileReader reader(p.values, DTypeOf<T>());
  const CastLoop narrow = FindCastLoop(DTypeOf<T>(), p.out.dtype());
  const int64_t work = 2 + p.values.size() / p.out.size();
  return context.ForEachRange(p.out.size(), work, [&](int64_t begin, int64_t end, int /*worker*/) {
    // Short segments share one read.
    Tile<T> tile;
    const T* window = nullptr;
    int64_t window_begin = 0;
    int64_t window_end = 0;
    const auto sum_of = [&](int64_t first, int64_t count) {
      if (first + count > window_end) {
        if (context.cancelled()) return T{};
        window_begin = first;
        window_end = std::min(first + kTileSize, offsets[end]);
        window = reader.Read(first, window_end - first, tile);
      }
      return SumOf(window + (first - window_begin), count);
    };
    Tile<T> sums;
    ForEachTile(begin, end, [&](int64_t first_segment, int64_t segments) {
      for (int64_t i = 0; i < segments; ++i) {
        const int64_t* segment = offsets + first_segment + i;
        T sum = segment[0] == segment[1] ? T{} : kNothing<T>;
        ForEachTile(segment[0], segment[1],
                    [&](int64_t first, int64_t count) { sum += sum_of(first, count); });
        sums[i] = sum;
      }
      narrow(sums.data(), p.out.bytes() + first_segment * SizeOf(p.out.dtype()), segments);
    });
  });
}

// A loop over each segment would mispredict its end. Up to this mean length, it is quicker to mark
// where segments start, and to carry the marks forward.
constexpr int64_t kShortSegment = 12;

// Answers the queries from `begin` up to `end`, unless many elements lie between them.
bool SearchByMarks(const primitive::Search& p, int64_t begin, int64_t end) {
  const int64_t* sorted = p.sorted.data<int64_t>();
  const int64_t stride = p.sorted.stride(0);
  const auto count_below = [&](int64_t query) {
    return FirstNot(0, p.sorted.size(), [&](int64_t i) { return sorted[i * stride] < query; });
  };
  const int64_t low = count_below(begin);
  const int64_t high = count_below(end - 1);
  if (high - low > kShortSegment * (end - begin)) return false;
  auto* out = p.out.data<int64_t>();
  std::fill(out + begin, out + end, low);
  for (int64_t i = low; i < high; ++i) out[sorted[i * stride] + 1] = i + 1;
  CarryMarks(out + begin, end - begin);
  return true;
}

}  // namespace

absl::Status Run(const Context& context, const primitive::Search& p) {
  const int64_t size = p.sorted.size();
  // The further apart the answers lie, the more steps each takes.
  const auto gap = static_cast<uint64_t>(size / std::max<int64_t>(p.out.size(), 1));
  const int64_t work = 8 * int64_t{std::bit_width(gap / 8 + 1)};
  return context.ForEachRange(p.out.size(), work, [&](int64_t begin, int64_t end, int /*worker*/) {
    if (!p.queries && SearchByMarks(p, begin, end)) return;
    const int64_t* sorted = p.sorted.data<int64_t>();
    const int64_t stride = p.sorted.stride(0);
    const int64_t* queries = p.queries ? p.queries.data<int64_t>() : nullptr;
    auto* out = p.out.data<int64_t>();
    int64_t low = 0;
    for (int64_t i = begin; i < end; ++i) {
      const int64_t query = queries != nullptr ? queries[i] : i;
      const auto is_less = [&](int64_t position) { return sorted[position * stride] < query; };
      // Each answer is near the one before, so gallop from there.
      int64_t span = 1;
      for (; low + span <= size && is_less(low + span - 1); span *= 2) low += span;
      out[i] = low = FirstNot(low, std::min(size, low + span - 1), is_less);
    }
  });
}

absl::Status Run(const Context& context, const primitive::SegmentIds& p) {
  const std::span<const int64_t> offsets = p.offsets.span<int64_t>();
  return context.ForEachRange(p.out.size(), 1, [&](int64_t begin, int64_t end, int /*worker*/) {
    auto* out = p.out.data<int64_t>();
    const int64_t stride = p.out.stride(0);
    int64_t segment = std::ranges::upper_bound(offsets, begin) - offsets.begin() - 1;
    const int64_t last = std::ranges::lower_bound(offsets, end) - offsets.begin() - 1;
    // Any number of segments may be empty.
    if (end - begin < kShortSegment * (last - segment)) {
      for (int64_t i = begin; i < end; ++i) out[i * stride] = segment;
      context.ForEachStretch(segment + 1, last + 1, [=](int64_t first, int64_t stop) {
        for (int64_t later = first; later < stop; ++later) out[offsets[later] * stride] = later;
      });
      return CarryMarks(out + begin * stride, end - begin, stride);
    }
    for (int64_t i = begin; i < end && !context.cancelled(); ++segment) {
      for (const int64_t stop = std::min(end, offsets[segment + 1]); i < stop; ++i)
        out[i * stride] = segment;
    }
  });
}

absl::Status Run(const Context& context, const primitive::SegmentSum& p) {
  if (p.out.size() == 0) return absl::OkStatus();
  const Kind kind = KindOf(p.values.dtype());
  if (kind == Kind::kComplex) return SumSegments<std::complex<double>>(context, p);
  return kind == Kind::kFloat ? SumSegments<double>(context, p) : SumSegments<uint64_t>(context, p);
}

}  // namespace tensord::cpu
