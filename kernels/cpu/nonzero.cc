#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "absl/status/status_macros.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/nonzero.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

int64_t CountSet(const uint8_t* flags, int64_t count) {
  const hn::ScalableTag<uint8_t> d;
  const hn::Repartition<uint64_t, decltype(d)> wide;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  auto sums = hn::Zero(wide);
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) sums = hn::Add(sums, hn::SumsOf8(hn::LoadU(d, flags + i)));
  return std::accumulate(flags + i, flags + count, static_cast<int64_t>(hn::ReduceSum(wide, sums)));
}

// Lists the places of the set flags, and returns how many there are. `places` is a whole tile.
int64_t ListSet(const uint8_t* flags, int64_t count, uint32_t* places) {
  const hn::ScalableTag<uint32_t> d;
  const hn::Rebind<uint8_t, decltype(d)> narrow;
  const hn::ScalableTag<uint8_t> bytes;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t found = 0;
  int64_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    if (hn::AllTrue(bytes, hn::Eq(hn::LoadU(bytes, flags + i), hn::Zero(bytes)))) continue;
    for (int64_t j = i; j < i + 4 * lanes; j += lanes) {
      const auto set = hn::Ne(hn::PromoteTo(d, hn::LoadU(narrow, flags + j)), hn::Zero(d));
      found += static_cast<int64_t>(hn::CompressStore(hn::Iota(d, j), set, d, places + found));
    }
  }
  for (; i < count; ++i) {
    places[found] = i;
    found += flags[i];
  }
  return found;
}

}  // namespace
}  // namespace tensord::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::cpu {
namespace {

using primitive::kNonzeroBlock;

HWY_EXPORT(CountSet);
HWY_EXPORT(ListSet);

// Writes the coordinates of the positions `base + places[i]`. kRank is 0 for any rank.
template <size_t kRank>
void WriteCoordinates(const Shape& shape, int64_t base, const uint32_t* places, int64_t count,
                      int64_t* __restrict out) {
  const size_t rank = kRank != 0 ? kRank : shape.size();
  const int64_t width = shape.back();
  std::array<int64_t, kRank != 0 ? kRank : kMaxRank> outer;
  for (int64_t i = 0; i < count;) {
    // Division is slow, so it is done once for each row.
    int64_t row = kRank == 1 ? 0 : (base + places[i]) / width;
    const int64_t shift = base - row * width;
    for (size_t axis = rank - 1; axis-- > 1; row /= shape[axis]) outer[axis] = row % shape[axis];
    outer[0] = row;
    const int64_t stop = shift + places[count - 1] < width ? count : 0;
    const auto emit = [&] {
      for (size_t axis = 0; axis + 1 < rank; ++axis) out[i * rank + axis] = outer[axis];
      out[i * rank + rank - 1] = shift + places[i];
    };
    // A row that takes all the rest needs no test, so its loop can be vectorized.
    for (; i < stop; ++i) emit();
    for (; i < count && shift + places[i] < width; ++i) emit();
  }
}

int64_t WorkOf(const primitive::Nonzero& p) { return SaturatingAdd(p.x.size(), p.out.size()); }

// Room for the coordinates of a tile for each worker, or none unless they are streamed.
Slots Staging(const CpuOptions& options, const primitive::Nonzero& p) {
  const int64_t touched = SaturatingAdd(p.x.size_bytes(), p.out.size_bytes());
  if (p.out.size() == 0 || touched <= kCacheableBytes) return {.count = 0};
  return {kTileSize * p.x.rank() * 8, Workers(options, WorkOf(p))};
}

}  // namespace

absl::Status Run(const Context& context, const primitive::CountNonzero& p) {
  const TileReader reader(p.x, DType::kBool);
  const std::span<int64_t> starts = p.starts.span<int64_t>();
  ABSL_RETURN_IF_ERROR(context.ForEachRange(
      p.starts.size() - 1, kNonzeroBlock, [&](int64_t begin, int64_t end, int) {
        Tile<uint8_t> tile;
        for (int64_t block = begin; block < end; ++block) {
          int64_t total = 0;
          ForEachTile(block * kNonzeroBlock, std::min(p.x.size(), (block + 1) * kNonzeroBlock),
                      [&](int64_t first, int64_t count) {
                        total +=
                            HWY_DYNAMIC_DISPATCH(CountSet)(reader.Read(first, count, tile), count);
                      });
          starts[block + 1] = total;
        }
      }));
  starts[0] = 0;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return absl::OkStatus();
}

int64_t ScratchBytes(const CpuOptions& options, const primitive::Nonzero& p) {
  return Staging(options, p).bytes();
}

absl::Status Run(const Context& context, const primitive::Nonzero& p) {
  if (p.out.size() == 0) return absl::OkStatus();
  const int64_t rank = p.x.rank();
  constexpr std::array kWriters = {WriteCoordinates<0>, WriteCoordinates<1>, WriteCoordinates<2>,
                                   WriteCoordinates<3>, WriteCoordinates<4>};
  const Slots slots = Staging(context.options(), p);
  const bool streamed = slots.count > 0;
  const int64_t work = WorkOf(p);
  ABSL_ASSIGN_OR_RETURN(const Scratch staging, context.NewScratch(slots));
  const auto write = kWriters[rank < std::ssize(kWriters) ? rank : 0];
  const TileReader reader(p.x, DType::kBool);
  const int64_t* starts = p.starts.data<int64_t>();
  const int64_t blocks = p.starts.size() - 1;
  return context.ForEachRange(blocks, work / blocks, [&](int64_t begin, int64_t end, int worker) {
    Tile<uint8_t> tile;
    Tile<uint32_t> places;
    int64_t* out = p.out.data<int64_t>() + starts[begin] * rank;
    ForEachTile(begin * kNonzeroBlock, std::min(p.x.size(), end * kNonzeroBlock),
                [&](int64_t first, int64_t count) {
                  const int64_t block = first / kNonzeroBlock;
                  if (starts[block] == starts[block + 1]) return;
                  const int64_t found = HWY_DYNAMIC_DISPATCH(ListSet)(
                      reader.Read(first, count, tile), count, places.data());
                  write(p.x.shape(), first, places.data(), found,
                        streamed ? staging.get<int64_t>(worker) : out);
                  if (streamed) {
                    Lookahead next = reader.LookaheadAt(first + count);
                    next.step = next.step * count / std::max<int64_t>(found * rank / 8, 1);
                    StreamBytes(staging.get(worker), out, found * rank * 8, {next});
                  }
                  out += found * rank;
                });
    FinishStreaming();
  });
}

}  // namespace tensord::cpu
#endif
