// Merges two sparse tensors in one pass. Each piece merges into scratch, learns from the piece
// before it where its entries start, and copies them out.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>

#include "absl/status/status_macros.h"
#include "kernels/cpu/first_not.h"
#include "kernels/cpu/formula_loops.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/merge.h"
#include "kernels/cpu/move.h"

namespace tensord::cpu {
namespace {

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
  Cut to = {std::min(end.a, from.a + kMergedPiece / 2), std::min(end.b, from.b + kMergedPiece / 2),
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
  const int64_t goal = from.a + from.b + from.row + kMergedPiece;
  const int64_t row = FirstNot(from.row, std::min(end.row, from.row + kMergedPiece),
                               [&](int64_t r) { return a[r + 1] + b[r + 1] + r < goal; });
  return row > from.row ? Cut{a[row], b[row], row} : CutEntries(p, from, {a[row + 1], b[row + 1]});
}

struct Sizes {
  Sizes(const CpuOptions& options, const primitive::Union& p)
      : entries(p.out.values.size()),
        key_size(8 * p.a.keys.dim(1)),
        value_size(SizeOf(p.out.values.dtype())),
        workers(std::clamp<int64_t>(entries / kMergedPiece, 1,
                                    Workers(options, SaturatingMul(4, entries)))) {
    const int64_t largest = std::clamp<int64_t>(entries, 1, kMergedPiece);
    // Never empty, though keys of rank 0 are.
    keys = {std::max<int64_t>(largest * key_size, 1), workers};
    values = {largest * value_size, 2 * workers};
    packed = {(2 * largest + 2) * 8, workers};
    // Any two neighbouring pieces hold at least half of kMergedPiece together.
    const int64_t most_cuts = SaturatingAdd(entries, EndOf(p).row) / (kMergedPiece / 4) + 3;
    cuts = {most_cuts * int64_t{sizeof(Cut)}};
    starts = {most_cuts * int64_t{sizeof(std::atomic<int64_t>)}};
  }

  int64_t entries;
  int64_t key_size;
  int64_t value_size;
  int64_t workers;
  Slots keys;
  Slots values;
  Slots packed;
  Slots cuts;
  Slots starts;
};

}  // namespace

int64_t ScratchBytes(const CpuOptions& options, const primitive::Union& p) {
  const Sizes sizes(options, p);
  return SaturatingSum({sizes.keys.bytes(), sizes.values.bytes(), sizes.packed.bytes(),
                        sizes.cuts.bytes(), sizes.starts.bytes()});
}

absl::Status Run(const Context& context, const primitive::Union& p) {
  const Sizes sizes(context.options(), p);
  ABSL_ASSIGN_OR_RETURN(const Scratch keys, context.NewScratch(sizes.keys));
  ABSL_ASSIGN_OR_RETURN(const Scratch values, context.NewScratch(sizes.values));
  ABSL_ASSIGN_OR_RETURN(const Scratch packed, context.NewScratch(sizes.packed));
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
        const int64_t count =
            MergePiece(p, cuts[piece], cuts[piece + 1], merged, packed.get<uint64_t>(worker));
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
