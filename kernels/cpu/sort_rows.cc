// Packs each row's columns and its position into one integer, and sorts those with VQSort. Rows too
// wide for 128 bits take several passes, from their last columns to their first.

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "absl/status/status_macros.h"
#include "hwy/contrib/sort/vqsort.h"
#include "kernels/cpu/kernels.h"

namespace tensord::cpu {
namespace {

__extension__ using Uint128 = unsigned __int128;

int BitsFor(int64_t limit) {
  return std::bit_width(static_cast<uint64_t>(std::max<int64_t>(limit, 1) - 1));
}

int BitWidth(Uint128 value) {
  const auto high = static_cast<uint64_t>(value >> 64U);
  return high != 0 ? 64 + std::bit_width(high) : std::bit_width(static_cast<uint64_t>(value));
}

void Sort(uint64_t* words, int64_t count) { hwy::VQSort(words, count, hwy::SortAscending()); }
void Sort(Uint128* words, int64_t count) {
  hwy::VQSort(reinterpret_cast<hwy::uint128_t*>(words), count, hwy::SortAscending());
}

// Sorts words between `least` and `greatest`, and returns the tensor that holds them afterwards.
// Buckets by their leading bits give the threads their pieces.
template <typename Word>
absl::StatusOr<Dense> SortWords(const Context& context, const Dense& words, Word least,
                                Word greatest) {
  constexpr int kBucketBits = 8;
  constexpr int64_t kBuckets = 1 << kBucketBits;
  const int64_t count = words.dim(0);
  if (count < 64 * kBuckets) {
    Sort(words.data<Word>(), count);
    return words;
  }
  ABSL_ASSIGN_OR_RETURN(const Dense buckets, context.NewTensor(DType::kUint8, {count}));
  constexpr int64_t kBlockSize = 1 << 16;
  const int64_t blocks = CeilDiv(count, kBlockSize);
  ABSL_ASSIGN_OR_RETURN(const Dense before,
                        context.NewTensor(DType::kInt64, {blocks + 1, kBuckets}));
  ABSL_ASSIGN_OR_RETURN(Dense sorted, context.NewTensor(words.dtype(), words.shape()));
  const int shift = std::max(BitWidth(greatest - least) - kBucketBits, 0);
  ABSL_RETURN_IF_ERROR(context.ForEachRange(count, 1, [&](int64_t begin, int64_t end, int) {
    std::transform(
        words.data<Word>() + begin, words.data<Word>() + end, buckets.data<uint8_t>() + begin,
        [least, shift](Word word) { return static_cast<uint8_t>((word - least) >> shift); });
  }));
  primitive::Partition partition = {words, {buckets, kBlockSize, before}};
  ABSL_RETURN_IF_ERROR(Run(context, partition.counted));
  int64_t start = 0;
  const Dense totals = before.Selected(0, blocks);
  for (int64_t size : totals.span<int64_t>()) {
    partition.outs.push_back(sorted.Sliced(0, std::exchange(start, start + size), size));
  }
  ABSL_RETURN_IF_ERROR(Run(context, partition));
  ABSL_RETURN_IF_ERROR(
      context.ForEachPiece(kBuckets, context.Workers(8 * count), [&](int64_t bucket, int) {
        Sort(partition.outs[bucket].data<Word>(), partition.outs[bucket].dim(0));
      }));
  return sorted;
}

// Stably sorts the rows of `keys` by columns [first, last). It writes `order` and, if those are all
// the columns, `sorted`.
template <typename Word>
absl::Status SortByColumns(const Context& context, const primitive::SortRows& p, int first,
                           int last) {
  const int64_t count = p.order.size();
  const int64_t width = p.keys.dim(1);
  const int position_bits = BitsFor(count);
  std::array<int, kMaxRank> bits;
  std::ranges::transform(p.limits, bits.begin(), BitsFor);
  const auto low_bits = [](Word word, int size) {
    return static_cast<int64_t>(word & ((Word{1} << size) - 1));
  };

  ABSL_ASSIGN_OR_RETURN(Dense words, context.NewTensor(DType::kUint64, {count, sizeof(Word) / 8}));
  std::mutex mutex;
  Word least = ~Word{0};
  Word greatest = 0;
  ABSL_RETURN_IF_ERROR(context.ForEachRange(
      count, 1 + width, [&, first, last, width](int64_t begin, int64_t end, int) {
        const int64_t* keys = p.keys.data<int64_t>();
        Word* out = words.data<Word>();
        Word low = ~Word{0};
        Word high = 0;
        for (int64_t i = begin; i < end; ++i) {
          Word word = 0;
          for (int c = first; c < last; ++c)
            word = word << bits[c] | static_cast<Word>(keys[i * width + c]);
          word = word << position_bits | static_cast<Word>(i);
          out[i] = word;
          low = std::min(low, word);
          high = std::max(high, word);
        }
        const std::scoped_lock lock(mutex);
        least = std::min(least, low);
        greatest = std::max(greatest, high);
      }));
  ABSL_ASSIGN_OR_RETURN(words, SortWords(context, words, least, greatest));
  return context.ForEachRange(count, 1 + width,
                              [&, first, last, width](int64_t begin, int64_t end, int) {
                                const Word* in = words.data<Word>();
                                auto* order = p.order.data<int64_t>();
                                auto* sorted = p.sorted.data<int64_t>();
                                for (int64_t i = begin; i < end; ++i) {
                                  order[i] = low_bits(in[i], position_bits);
                                  Word word = in[i] >> position_bits;
                                  for (int c = last - 1; c >= first; word >>= bits[c--])
                                    sorted[i * width + c] = low_bits(word, bits[c]);
                                }
                              });
}

absl::Status TakeRows(const Context& context, const Dense& x, const Dense& order,
                      const Dense& out) {
  const Dense index = x.rank() == 1 ? order : order.Unsqueezed(1).BroadcastTo(x.shape());
  return Run(context, primitive::Gather{.x = x, .axis = 0, .index = index, .out = out});
}

}  // namespace

absl::Status Run(const Context& context, const primitive::SortRows& p) {
  const int width = static_cast<int>(p.limits.size());
  // Sorts by as many columns before `last` as fit one word, and returns the first of them.
  const auto sort_pass = [&](const primitive::SortRows& pass, int last) -> absl::StatusOr<int> {
    int first = last;
    int bits = BitsFor(p.order.size());
    while (first > 0 && bits + BitsFor(p.limits[first - 1]) <= 128)
      bits += BitsFor(p.limits[--first]);
    ABSL_RETURN_IF_ERROR(bits <= 64 ? SortByColumns<uint64_t>(context, pass, first, last)
                                    : SortByColumns<Uint128>(context, pass, first, last));
    return first;
  };
  ABSL_ASSIGN_OR_RETURN(int unsorted, sort_pass(p, width));
  if (unsorted == 0) return absl::OkStatus();

  ABSL_ASSIGN_OR_RETURN(const Dense keys, context.NewTensor(DType::kInt64, p.keys.shape()));
  ABSL_ASSIGN_OR_RETURN(const Dense step, context.NewTensor(DType::kInt64, p.order.shape()));
  ABSL_ASSIGN_OR_RETURN(const Dense before, context.NewTensor(DType::kInt64, p.order.shape()));
  while (unsorted > 0) {
    ABSL_RETURN_IF_ERROR(TakeRows(context, p.keys, p.order, keys));
    ABSL_ASSIGN_OR_RETURN(unsorted, sort_pass({keys, p.limits, p.sorted, step}, unsorted));
    ABSL_RETURN_IF_ERROR(Run(context, primitive::Copy{p.order, before}));
    ABSL_RETURN_IF_ERROR(TakeRows(context, before, step, p.order));
  }
  return TakeRows(context, p.keys, p.order, p.sorted);
}

}  // namespace tensord::cpu
