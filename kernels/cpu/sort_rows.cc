// Packs each row's columns and its position into one integer, and sorts those by digits or with
// VQSort. Rows too wide for 128 bits take several passes, from their last columns to their first.

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "hwy/contrib/sort/vqsort.h"
#include "kernels/core/row_gather.h"
#include "kernels/cpu/kernels.h"

namespace tensord::cpu {
namespace {

__extension__ using Uint128 = unsigned __int128;

// Many words first go to buckets by their leading bits, which gives the threads their pieces.
constexpr int kBucketBits = 8;
constexpr int64_t kBuckets = 1 << kBucketBits;
constexpr int64_t kBlockSize = 1 << 16;
// VQSort cannot be cancelled, so a larger bucket is split again.
constexpr int64_t kLargestBucket = 1 << 20;

bool UsesBuckets(int64_t count) { return count >= 64 * kBuckets; }
Shape CountsShape(int64_t count) { return {CeilDiv(count, kBlockSize) + 1, kBuckets}; }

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

template <typename Word>
struct Extent {
  Word least = ~Word{0};
  Word greatest = 0;
};

// Sorts words whose low `position_bits` rise already, by a stable counting pass for each digit of
// the rest. Returns where they end up, or null if comparing them would be quicker.
template <typename Word>
Word* SortByDigits(Word* words, Word* spare, int64_t count, int position_bits) {
  constexpr int kMostDigitBits = 11;
  constexpr int kMostDigits = 4;
  if (count < 256) return nullptr;
  Extent<Word> extent;
  for (int64_t i = 0; i < count; ++i) {
    extent = {std::min(extent.least, words[i]), std::max(extent.greatest, words[i])};
  }
  const Word least = extent.least >> position_bits << position_bits;
  const int bits = BitWidth((extent.greatest - least) >> position_bits);
  const int most_bits = std::min(kMostDigitBits, BitsFor(count) - 1);
  const auto digits = static_cast<int>(CeilDiv(bits, most_bits));
  if (digits > kMostDigits) return nullptr;
  for (int digit = 0; digit < digits; ++digit) {
    const auto digit_bits = static_cast<int>(CeilDiv(bits, digits));
    const int shift = position_bits + digit * digit_bits;
    const uint32_t mask = (1U << digit_bits) - 1;
    const auto digit_of = [=](Word word) {
      return static_cast<uint32_t>((word - least) >> shift) & mask;
    };
    std::array<uint32_t, 1U << kMostDigitBits> places;
    std::fill_n(places.begin(), mask + 1, 0);
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) ++places[digit_of(words[i])];
    std::exclusive_scan(places.begin(), places.begin() + mask + 1, places.begin(), 0U);
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      const Word word = words[i];
      spare[places[digit_of(word)]++] = word;
    }
    std::swap(words, spare);
  }
  return words;
}

// Of `word_at(i)` for each i below `count`.
template <typename Word, typename Function>
absl::StatusOr<Extent<Word>> FindExtent(const Context& context, int64_t count, int64_t work,
                                        const Function& word_at) {
  std::mutex mutex;
  Extent<Word> all;
  ABSL_RETURN_IF_ERROR(context.ForEachRange(count, work, [&](int64_t begin, int64_t end, int) {
    // A copy, because its stores could otherwise change what it has captured.
    const Function local = word_at;
    Extent<Word> seen;
    for (int64_t i = begin; i < end; ++i) {
      const Word word = local(i);
      seen = {std::min(seen.least, word), std::max(seen.greatest, word)};
    }
    const std::scoped_lock lock(mutex);
    all = {std::min(all.least, seen.least), std::max(all.greatest, seen.greatest)};
  }));
  return all;
}

// Moves the words to `to`, and returns its buckets.
template <typename Word>
absl::StatusOr<std::vector<Dense>> Split(const Context& context, const Dense& words,
                                         const Dense& to, Extent<Word> extent) {
  const int64_t count = words.dim(0);
  ABSL_ASSIGN_OR_RETURN(const Dense buckets, context.NewTensor(DType::kUint8, {count}));
  ABSL_ASSIGN_OR_RETURN(const Dense before, context.NewTensor(DType::kInt64, CountsShape(count)));
  const Word least = extent.least;
  const int shift = std::max(BitWidth(extent.greatest - least) - kBucketBits, 0);
  ABSL_RETURN_IF_ERROR(context.ForEachRange(count, 1, [&](int64_t begin, int64_t end, int) {
    std::transform(
        words.data<Word>() + begin, words.data<Word>() + end, buckets.data<uint8_t>() + begin,
        [least, shift](Word word) { return static_cast<uint8_t>((word - least) >> shift); });
  }));
  primitive::Partition partition = {words, {buckets, kBlockSize, before}};
  ABSL_RETURN_IF_ERROR(Run(context, partition.counted));
  int64_t start = 0;
  const Dense totals = before.Selected(0, before.dim(0) - 1);
  for (int64_t size : totals.span<int64_t>()) {
    partition.outs.push_back(to.Sliced(0, std::exchange(start, start + size), size));
  }
  ABSL_RETURN_IF_ERROR(Run(context, partition));
  return std::move(partition.outs);
}

int64_t SplitBytes(const CpuOptions& options, const Shape& words) {
  const Dense buckets(nullptr, DType::kUint8, {words[0]});
  const Dense before(nullptr, DType::kInt64, CountsShape(words[0]));
  const primitive::Partition partition = {Dense(nullptr, DType::kUint64, words),
                                          {buckets, kBlockSize, before}};
  return SaturatingSum(
      {TensorBytes(buckets.dtype(), buckets.shape()), TensorBytes(before.dtype(), before.shape()),
       std::max(ScratchBytes(options, partition.counted), ScratchBytes(options, partition))});
}

// Sorts the words into `spare`, or with `back` through it and into `words` again. No two words are
// equal, so each split of a bucket takes kBucketBits off its extent and the splitting ends.
template <typename Word>
absl::Status SortInBuckets(const Context& context, const Dense& words, const Dense& spare,
                           bool back, Extent<Word> extent, int position_bits) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<Dense> buckets, Split(context, words, spare, extent));
  ABSL_RETURN_IF_ERROR(
      context.ForEachPiece(kBuckets, context.Workers(8 * words.dim(0)), [&](int64_t i, int) {
        const Dense& bucket = buckets[i];
        if (bucket.dim(0) > kLargestBucket) return;
        Word* own = bucket.data<Word>();
        Word* twin = words.data<Word>() + (own - spare.data<Word>());
        Word* sorted = SortByDigits(own, twin, bucket.dim(0), position_bits);
        if (sorted == nullptr) Sort(sorted = own, bucket.dim(0));
        if (Word* to = back ? twin : own; to != sorted) std::copy_n(sorted, bucket.dim(0), to);
      }));
  for (const Dense& bucket : buckets) {
    if (bucket.dim(0) <= kLargestBucket) continue;
    const auto word_at = [in = bucket.data<Word>()](int64_t i) { return in[i]; };
    ABSL_ASSIGN_OR_RETURN(extent, FindExtent<Word>(context, bucket.dim(0), 1, word_at));
    const Dense twin = words.Sliced(0, bucket.data<Word>() - spare.data<Word>(), bucket.dim(0));
    ABSL_RETURN_IF_ERROR(SortInBuckets(context, bucket, twin, !back, extent, position_bits));
  }
  return absl::OkStatus();
}

// Columns [first, last), which fit one word together with a position.
struct Pass {
  // As many columns before `last` as fit.
  Pass(const primitive::SortRows& p, int last) : first(last), last(last) {
    int bits = BitsFor(p.order.size());
    while (first > 0 && bits + BitsFor(p.limits[first - 1]) <= 128) {
      bits += BitsFor(p.limits[--first]);
    }
    wide = bits > 64;
    words = {p.order.size(), wide ? 2 : 1};
  }

  int first;
  int last;
  // Words of 128 bits need scratch. Those of 64 lie in `order`.
  bool wide;
  Shape words;
};

// Stably sorts the rows of `keys` by the columns of a pass. It writes `order` and, if those are all
// the columns, `sorted`.
template <typename Word>
absl::Status SortByColumns(const Context& context, const primitive::SortRows& p, const Pass& pass) {
  const int64_t count = p.order.size();
  const int64_t width = p.keys.dim(1);
  const int first = pass.first;
  const int last = pass.last;
  const int position_bits = BitsFor(count);
  std::array<int, kMaxRank> bits;
  std::ranges::transform(p.limits, bits.begin(), BitsFor);

  Dense words = p.order.Unsqueezed(1).Reinterpreted(DType::kUint64);
  if (pass.wide) {
    ABSL_ASSIGN_OR_RETURN(words, context.NewTensor(DType::kUint64, pass.words));
  }
  const auto pack = [=, &bits, keys = p.keys.data<int64_t>(), out = words.data<Word>()](int64_t i) {
    Word word = 0;
    for (int c = first; c < last; ++c)
      word = word << bits[c] | static_cast<Word>(keys[i * width + c]);
    return out[i] = word << position_bits | static_cast<Word>(i);
  };
  ABSL_ASSIGN_OR_RETURN(const auto extent, FindExtent<Word>(context, count, 1 + width, pack));
  Dense in_order = words;
  if (UsesBuckets(count)) {
    ABSL_ASSIGN_OR_RETURN(in_order, context.NewTensor(DType::kUint64, pass.words));
    ABSL_RETURN_IF_ERROR(
        SortInBuckets(context, words, in_order, /*back=*/false, extent, position_bits));
  } else {
    Sort(words.data<Word>(), count);
  }

  const auto low_bits = [](Word word, int size) {
    return static_cast<int64_t>(word & ((Word{1} << size) - 1));
  };
  const auto unpack = [&, first, last, width](int64_t begin, int64_t end, int /*worker*/) {
    const Word* in = in_order.data<Word>();
    auto* order = p.order.data<int64_t>();
    auto* sorted = p.sorted.data<int64_t>();
    for (int64_t i = begin; i < end; ++i) {
      Word word = in[i];
      order[i] = low_bits(word, position_bits);
      word >>= position_bits;
      for (int c = last - 1; c >= first; word >>= bits[c--]) {
        sorted[i * width + c] = low_bits(word, bits[c]);
      }
    }
  };
  return context.ForEachRange(count, 1 + width, unpack);
}

absl::Status RunPass(const Context& context, const primitive::SortRows& p, const Pass& pass) {
  return pass.wide ? SortByColumns<Uint128>(context, p, pass)
                   : SortByColumns<uint64_t>(context, p, pass);
}

int64_t PassBytes(const CpuOptions& options, const Pass& pass) {
  const int64_t words = TensorBytes(DType::kUint64, pass.words);
  const int64_t unsorted = pass.wide ? words : 0;
  if (!UsesBuckets(pass.words[0])) return unsorted;
  return SaturatingSum({unsorted, words, SplitBytes(options, pass.words)});
}

}  // namespace

int64_t ScratchBytes(const CpuOptions& options, const primitive::SortRows& p) {
  Pass pass(p, static_cast<int>(p.limits.size()));
  const int64_t first_pass = PassBytes(options, pass);
  if (pass.first == 0) return first_pass;

  int64_t later = ConvertBytes(options, p.order.size(), DType::kInt64, DType::kInt64);
  while (pass.first > 0) {
    pass = Pass(p, pass.first);
    later = std::max(later, PassBytes(options, pass));
  }
  const int64_t order = TensorBytes(DType::kInt64, p.order.shape());
  return std::max(first_pass,
                  SaturatingSum({TensorBytes(DType::kInt64, p.keys.shape()), order, order, later}));
}

absl::Status Run(const Context& context, const primitive::SortRows& p) {
  Pass pass(p, static_cast<int>(p.limits.size()));
  ABSL_RETURN_IF_ERROR(RunPass(context, p, pass));
  if (pass.first == 0) return absl::OkStatus();

  ABSL_ASSIGN_OR_RETURN(const Dense keys, context.NewTensor(DType::kInt64, p.keys.shape()));
  ABSL_ASSIGN_OR_RETURN(const Dense step, context.NewTensor(DType::kInt64, p.order.shape()));
  ABSL_ASSIGN_OR_RETURN(const Dense before, context.NewTensor(DType::kInt64, p.order.shape()));
  while (pass.first > 0) {
    pass = Pass(p, pass.first);
    ABSL_RETURN_IF_ERROR(Run(context, RowGather(p.keys, p.order, keys)));
    ABSL_RETURN_IF_ERROR(RunPass(context, {keys, p.limits, p.sorted, step}, pass));
    ABSL_RETURN_IF_ERROR(Convert(context, p.order, before));
    ABSL_RETURN_IF_ERROR(Run(context, RowGather(before, step, p.order)));
  }
  return Run(context, RowGather(p.keys, p.order, p.sorted));
}

}  // namespace tensord::cpu
