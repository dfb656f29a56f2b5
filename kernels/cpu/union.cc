// Merges two sparse tensors in one pass. Each piece merges into scratch, learns from the piece
// before it where its entries start, and copies them out.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <memory>

#include "absl/status/status_macros.h"
#include "kernels/cpu/first_not.h"
#include "kernels/cpu/formula_loops.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/move.h"

namespace tensord::cpu {
namespace {

// The most entries and rows in a piece, so that its scratch stays in the second-level cache.
constexpr int64_t kPieceSize = 8192;

// A place to cut both tensors, such that equal coordinates fall on one side. For CSR, `row` rows
// end before it.
struct Cut {
  bool operator==(const Cut&) const = default;

  int64_t a = 0;
  int64_t b = 0;
  int64_t row = 0;
};

Cut EndOf(const primitive::Union& p) {
  return {p.a.values.size(), p.b.values.size(), p.a.row_offsets ? p.a.row_offsets.size() - 1 : 0};
}

// The next cut among entries that are in order of their keys up to `end`. Short of that, it takes
// at least half a piece.
Cut CutEntries(const primitive::Union& p, const Cut& from, const Cut& end) {
  const int64_t width = p.a.keys.dim(1);
  const int64_t* a = p.a.keys.data<int64_t>();
  const int64_t* b = p.b.keys.data<int64_t>();
  const auto less = [width](const int64_t* x, int64_t i, const int64_t* y, int64_t j) {
    return std::lexicographical_compare(x + i * width, x + (i + 1) * width, y + j * width,
                                        y + (j + 1) * width);
  };
  // Step both sides, then pull back the one that got further.
  Cut to = {std::min(end.a, from.a + kPieceSize / 2), std::min(end.b, from.b + kPieceSize / 2),
            from.row};
  if (to.a < end.a && (to.b == end.b || less(a, to.a, b, to.b))) {
    to.b = FirstNot(from.b, to.b, [&](int64_t j) { return less(b, j, a, to.a); });
  } else if (to.b < end.b) {
    to.a = FirstNot(from.a, to.a, [&](int64_t i) { return less(a, i, b, to.b); });
  }
  return to;
}

// The next cut of CSR: after the rows that fit a piece, or inside the first if it does not.
Cut CutRows(const primitive::Union& p, const Cut& from, const Cut& end) {
  const int64_t* a = p.a.row_offsets.data<int64_t>();
  const int64_t* b = p.b.row_offsets.data<int64_t>();
  const int64_t goal = from.a + from.b + from.row + kPieceSize;
  const int64_t row = FirstNot(from.row, std::min(end.row, from.row + kPieceSize),
                               [&](int64_t r) { return a[r + 1] + b[r + 1] + r < goal; });
  return row > from.row ? Cut{a[row], b[row], row} : CutEntries(p, from, {a[row + 1], b[row + 1]});
}

struct Sizes {
  Sizes(const CpuOptions& options, const primitive::Union& p)
      : entries(p.out.values.size()),
        key_size(8 * p.a.keys.dim(1)),
        value_size(SizeOf(p.out.values.dtype())),
        workers(std::clamp<int64_t>(entries / kPieceSize, 1,
                                    Workers(options, SaturatingMul(4, entries)))) {
    const int64_t largest = std::clamp<int64_t>(entries, 1, kPieceSize);
    // Never empty, though keys of rank 0 are.
    keys = {std::max<int64_t>(largest * key_size, 1), workers};
    values = {largest * value_size, 2 * workers};
    // Any two neighbouring pieces hold at least half of kPieceSize together.
    const int64_t most_cuts = SaturatingAdd(entries, EndOf(p).row) / (kPieceSize / 4) + 3;
    cuts = {most_cuts * int64_t{sizeof(Cut)}};
    starts = {most_cuts * int64_t{sizeof(std::atomic<int64_t>)}};
  }

  int64_t entries;
  int64_t key_size;
  int64_t value_size;
  int64_t workers;
  Slots keys;
  Slots values;
  Slots cuts;
  Slots starts;
};

// A piece's merged keys, and the values of each side lined up with them.
struct Merged {
  int64_t* keys;
  std::byte* a;
  std::byte* b;
};

template <size_t kSize>
struct WordOf;
template <>
struct WordOf<1> {
  using Type = uint8_t;
};
template <>
struct WordOf<2> {
  using Type = uint16_t;
};
template <>
struct WordOf<4> {
  using Type = uint32_t;
};
template <>
struct WordOf<8> {
  using Type = uint64_t;
};
template <>
struct WordOf<16> {
  __extension__ using Type = unsigned __int128;
};

// Whether key x is not after key y. Without branches for short keys, where they would mispredict.
template <int64_t kWidth>
bool NotAfter(const int64_t* x, const int64_t* y, int64_t width) {
  if constexpr (kWidth == 1) return x[0] <= y[0];
  if constexpr (kWidth == 2) return x[0] + (x[1] > y[1] ? 1 : 0) <= y[0];
  return !std::lexicographical_compare(y, y + width, x, x + width);
}

// Merges a piece and returns its number of entries. For CSR it also writes where each row ends,
// counted from the start of the piece. kWidth is 0 for keys of any width.
template <typename Word, int64_t kWidth>
[[gnu::flatten]] int64_t MergePiece(const primitive::Union& p, const Cut& from, const Cut& to,
                                    const Merged& merged) {
  const int64_t width = kWidth != 0 ? kWidth : p.a.keys.dim(1);
  const int64_t* a_keys = p.a.keys.data<int64_t>();
  const int64_t* b_keys = p.b.keys.data<int64_t>();
  const auto* a_values = p.a.values.data<Bytes<sizeof(Word)>>();
  const auto* b_values = p.b.values.data<Bytes<sizeof(Word)>>();
  int64_t* keys = merged.keys;
  auto* a_out = reinterpret_cast<Word*>(merged.a);
  auto* b_out = reinterpret_cast<Word*>(merged.b);
  int64_t i = from.a;
  int64_t j = from.b;
  int64_t count = 0;
  const auto emit = [&](const int64_t* key, Word a, Word b) {
    for (int64_t c = 0; c < width; ++c) keys[count * width + c] = key[c];
    a_out[count] = a;
    b_out[count++] = b;
  };
  const auto merge_until = [&](int64_t a_end, int64_t b_end) {
    while (i < a_end && j < b_end) {
      const int64_t* a_key = a_keys + i * width;
      const int64_t* b_key = b_keys + j * width;
      const int64_t take_a = NotAfter<kWidth>(a_key, b_key, width);
      const int64_t take_b = NotAfter<kWidth>(b_key, a_key, width);
      for (int64_t c = 0; c < width; ++c) {
        keys[count * width + c] = b_key[c] ^ ((a_key[c] ^ b_key[c]) & -take_a);
      }
      a_out[count] = std::bit_cast<Word>(a_values[i]) & -static_cast<Word>(take_a);
      b_out[count++] = std::bit_cast<Word>(b_values[j]) & -static_cast<Word>(take_b);
      i += take_a;
      j += take_b;
    }
    for (; i < a_end; ++i) emit(a_keys + i * width, std::bit_cast<Word>(a_values[i]), 0);
    for (; j < b_end; ++j) emit(b_keys + j * width, 0, std::bit_cast<Word>(b_values[j]));
  };
  if (p.a.row_offsets) {
    const int64_t* a_offsets = p.a.row_offsets.data<int64_t>();
    const int64_t* b_offsets = p.b.row_offsets.data<int64_t>();
    auto* out_offsets = p.out.row_offsets.data<int64_t>();
    for (int64_t row = from.row + 1; row <= to.row; ++row) {
      merge_until(a_offsets[row], b_offsets[row]);
      out_offsets[row] = count;
    }
  }
  merge_until(to.a, to.b);
  return count;
}

using PieceMerger = int64_t (*)(const primitive::Union&, const Cut&, const Cut&, const Merged&);

PieceMerger FindMerger(int64_t value_size, int64_t width) {
  return VisitSize(value_size, [width]<typename T>() -> PieceMerger {
    using Word = typename WordOf<sizeof(T)>::Type;
    if (width == 1) return MergePiece<Word, 1>;
    return width == 2 ? MergePiece<Word, 2> : MergePiece<Word, 0>;
  });
}

}  // namespace

int64_t ScratchBytes(const CpuOptions& options, const primitive::Union& p) {
  const Sizes sizes(options, p);
  return SaturatingSum(
      {sizes.keys.bytes(), sizes.values.bytes(), sizes.cuts.bytes(), sizes.starts.bytes()});
}

absl::Status Run(const Context& context, const primitive::Union& p) {
  const Sizes sizes(context.options(), p);
  ABSL_ASSIGN_OR_RETURN(const Scratch keys, context.NewScratch(sizes.keys));
  ABSL_ASSIGN_OR_RETURN(const Scratch values, context.NewScratch(sizes.values));
  ABSL_ASSIGN_OR_RETURN(const Scratch cut_memory, context.NewScratch(sizes.cuts));
  ABSL_ASSIGN_OR_RETURN(const Scratch start_memory, context.NewScratch(sizes.starts));
  Cut* cuts = cut_memory.get<Cut>();
  cuts[0] = {};
  int64_t pieces = 0;
  const auto next_cut = p.a.row_offsets ? CutRows : CutEntries;
  for (const Cut end = EndOf(p); cuts[pieces] != end && !context.cancelled(); ++pieces) {
    cuts[pieces + 1] = next_cut(p, cuts[pieces], end);
  }

  const auto workers = static_cast<int>(sizes.workers);
  const int64_t key_size = sizes.key_size;
  const int64_t value_size = sizes.value_size;
  const PieceMerger merge = FindMerger(value_size, p.a.keys.dim(1));
  const FormulaLoop combine = FindFormulaLoop(p.formula, p.out.values.dtype());
  const bool streamed = 2 * sizes.entries * (key_size + value_size) > kCacheableBytes;

  // One more than where each piece starts, and 0 until that is known. Pieces begin in order, so
  // whoever waits here waits for a piece that is running.
  auto* starts = start_memory.get<std::atomic<int64_t>>();
  std::uninitialized_value_construct_n(starts, pieces + 1);
  starts[0] = 1;
  std::atomic<int64_t> next_piece = 0;
  if (p.out.row_offsets) p.out.row_offsets.data<int64_t>()[0] = 0;
  const absl::Status status =
      context.ForEachPiece(pieces, workers, [&](int64_t /*any*/, int worker) {
        const int64_t piece = next_piece++;
        const Merged merged = {keys.get<int64_t>(worker), values.get(worker),
                               values.get(workers + worker)};
        const int64_t count = merge(p, cuts[piece], cuts[piece + 1], merged);
        starts[piece].wait(0);
        const int64_t start = starts[piece] - 1;
        starts[piece + 1] = start + count + 1;
        starts[piece + 1].notify_all();

        if (streamed) {
          StreamBytes(merged.keys, p.out.keys.bytes() + start * key_size, count * key_size);
          FinishStreaming();
        } else {
          std::memcpy(p.out.keys.bytes() + start * key_size, merged.keys, count * key_size);
        }
        combine(merged.a, merged.b, p.out.values.bytes() + start * value_size, count);
        for (int64_t row = cuts[piece].row + 1; row <= cuts[piece + 1].row; ++row) {
          p.out.row_offsets.data<int64_t>()[row] += start;
        }
      });
  *p.count.data<int64_t>() = starts[pieces] - 1;
  return status;
}

}  // namespace tensord::cpu
