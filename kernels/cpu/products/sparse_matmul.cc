// Runs the blocks of a sparse-by-dense product on threads.

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/status/status_macros.h"
#include "kernels/cpu/first_not.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/products/partial_sums.h"
#include "kernels/cpu/products/sparse_block.h"

namespace tensord::cpu {
namespace {

// Wide operands are taken in strips of this many bytes, so that a strip stays in the cache.
constexpr int64_t kStripBytes = 1024;
// The least and, between checks for cancellation, the most rows and entries in one block.
constexpr int64_t kShortestRun = 2048;
constexpr int64_t kLongestRun = 1 << 16;

// Walking the matrix takes one step for each entry and one to end each row, so equal runs of steps
// are equal work however the rows are skewed.
int64_t StepsOf(const primitive::SparseMatmul& p) {
  return SaturatingAdd(p.a.row_offsets.size() - 1, p.a.values.size());
}

int64_t RunLength(int64_t steps) { return std::clamp(steps / 256, kShortestRun, kLongestRun); }

// A row of the result for each run but the last.
Slots Carries(const primitive::SparseMatmul& p) {
  const int64_t steps = StepsOf(p);
  return {SaturatingMul(p.out.dim(1), SizeOf(p.out.dtype())), CeilDiv(steps, RunLength(steps)) - 1};
}

// A copy of the result for each part of a transposed product, or none where it has one part.
Slots PartialSums(const primitive::SparseMatmul& p) {
  const int64_t a_bytes =
      SaturatingSum({p.a.row_offsets.size_bytes(), p.a.keys.size_bytes(), p.a.values.size_bytes()});
  const int64_t part_bytes = std::max<int64_t>(SaturatingMul(p.out.size_bytes(), 2), 1 << 17);
  const int64_t parts = std::min({a_bytes / part_bytes, Processors(), kMostParts});
  return {p.out.size_bytes(), parts > 1 ? parts : 0};
}

class SparseProduct {
 public:
  SparseProduct(const Context& context, const primitive::SparseMatmul& p)
      : context_(context),
        p_(p),
        offsets_(p.a.row_offsets.data<int64_t>()),
        rows_(p.a.row_offsets.size() - 1),
        entries_(p.a.values.size()),
        steps_(StepsOf(p)),
        size_(SizeOf(p.out.dtype())),
        row_bytes_(p.out.dim(1) * size_),
        strips_(CeilDiv(row_bytes_, kStripBytes)),
        workers_(context.Workers(
            SaturatingAdd(SaturatingMul(steps_, 2 + row_bytes_ / 16), p.out.size()))) {}

  // Each run writes the rows that end in it. What it has of the next row is added afterwards.
  absl::Status Multiply() const {
    const int64_t length = RunLength(steps_);
    const int64_t runs = CeilDiv(steps_, length);
    ABSL_ASSIGN_OR_RETURN(const Scratch carries, context_.NewScratch(Carries(p_)));
    ABSL_RETURN_IF_ERROR(context_.ForEachPiece(strips_ * runs, workers_, [&](int64_t piece, int) {
      const int64_t run = piece % runs;
      const int64_t strip = piece / runs;
      SparseBlock block = BlockOf(run * length, (run + 1) * length, strip);
      block.out = p_.out.bytes() + block.row_begin * row_bytes_ + strip * kStripBytes;
      GatherRows(block);
      if (run == runs - 1) return;
      block.row_begin = block.row_end++;
      block.out = carries.get(run) + strip * kStripBytes;
      GatherRows(block);
    }));
    return context_.ForEachPiece(runs - 1, 1, [&](int64_t run, int) {
      std::byte* row = p_.out.bytes() + RowAt((run + 1) * length) * row_bytes_;
      SumRows(p_.out.dtype(), carries.get(run), 1, p_.out.dim(1), 0, /*accumulate=*/true, row);
    });
  }

  // A small result is summed in parts. A large one is shared out by its rows, which keeps the order
  // of each sum wherever the cuts fall.
  absl::Status MultiplyTransposed() const {
    const Slots slots = PartialSums(p_);
    const int64_t parts = std::max<int64_t>(slots.count, 1);
    const int64_t length = CeilDiv(steps_, parts);
    // Each share has to search every row of `a`, which costs as much as adding a few cache lines.
    const int64_t most_shares = SaturatingMul(entries_, 16 + row_bytes_) / 128 / (rows_ + 1) + 1;
    const std::vector<int64_t> cuts =
        CutColumns(std::min(CeilDiv(workers_, parts * strips_), most_shares));
    const int64_t shares = std::ssize(cuts) - 1;
    ABSL_ASSIGN_OR_RETURN(const Scratch sums, context_.NewScratch(slots));
    const auto run = [&](int64_t piece, int) {
      const int64_t share = piece % shares;
      const int64_t part = piece / shares % parts;
      Scatter(part * length, (part + 1) * length, piece / shares / parts, cuts[share],
              cuts[share + 1], parts == 1 ? p_.out.bytes() : sums.get(part));
    };
    ABSL_RETURN_IF_ERROR(context_.ForEachPiece(strips_ * parts * shares, workers_, run));
    if (parts == 1) return absl::OkStatus();
    return SumParts(context_, sums, parts, /*accumulate=*/false, p_.out);
  }

 private:
  // The row that `step` belongs to.
  int64_t RowAt(int64_t step) const {
    return FirstNot(0, rows_, [&](int64_t row) { return row + offsets_[row + 1] < step; });
  }

  // The entries among these steps, and the rows that end among them.
  SparseBlock BlockOf(int64_t step_begin, int64_t step_end, int64_t strip) const {
    const int64_t row_begin = RowAt(step_begin);
    const int64_t row_end = RowAt(step_end);
    return {.dtype = p_.out.dtype(),
            .row_offsets = offsets_,
            .columns = p_.a.keys.data<int64_t>(),
            .values = p_.a.values.bytes(),
            .row_begin = row_begin,
            .row_end = row_end,
            .entry_begin = step_begin - row_begin,
            .entry_end = std::min(step_end - row_end, entries_),
            .n = StripBytes(strip) / size_,
            .stride = p_.out.dim(1),
            .b = p_.b.size() == 0 ? nullptr : p_.b.bytes() + strip * kStripBytes};
  }

  int64_t StripBytes(int64_t strip) const {
    return std::min(kStripBytes, row_bytes_ - strip * kStripBytes);
  }

  // The bounds of `shares` ranges of columns, which a sample says hold about as many entries.
  std::vector<int64_t> CutColumns(int64_t shares) const {
    constexpr int64_t kSamples = 256;
    std::vector<int64_t> cuts = {0};
    if (shares > 1 && entries_ > 0) {
      std::vector<int64_t> sample(shares * kSamples);
      // Steps of the golden ratio do not fall in with the length of the rows.
      uint64_t position = 0;
      for (int64_t& column : sample) {
        position += 0x9E3779B97F4A7C15;
        column = p_.a.keys.data<int64_t>()[position % entries_];
      }
      std::ranges::sort(sample);
      for (int64_t share = 1; share < shares; ++share) cuts.push_back(sample[share * kSamples]);
    }
    cuts.push_back(p_.out.dim(0));
    return cuts;
  }

  // Writes one strip of rows [begin, end) of `out`, from the entries among these steps.
  void Scatter(int64_t step, int64_t step_end, int64_t strip, int64_t begin, int64_t end,
               std::byte* out) const {
    out += strip * kStripBytes;
    const int64_t rows_at_once = strips_ == 1 ? kLongestRun : 1;
    for (int64_t row = begin; row < end && !context_.cancelled(); row += rows_at_once) {
      std::memset(out + row * row_bytes_, 0, std::min(rows_at_once, end - row) * StripBytes(strip));
    }
    for (; step < step_end && !context_.cancelled(); step += kLongestRun) {
      SparseBlock block = BlockOf(step, std::min(step + kLongestRun, step_end), strip);
      block.row_end = std::min(block.row_end + 1, rows_);
      block.out = out;
      ScatterRows(block, begin, end);
    }
  }

  const Context& context_;
  const primitive::SparseMatmul& p_;
  const int64_t* offsets_;
  const int64_t rows_;
  const int64_t entries_;
  const int64_t steps_;
  const int64_t size_;
  const int64_t row_bytes_;
  const int64_t strips_;
  const int workers_;
};

}  // namespace

int64_t ScratchBytes(const CpuOptions& /*options*/, const primitive::SparseMatmul& p) {
  if (p.out.size() == 0) return 0;
  return (p.transpose ? PartialSums(p) : Carries(p)).bytes();
}

absl::Status Run(const Context& context, const primitive::SparseMatmul& p) {
  if (p.out.size() == 0) return absl::OkStatus();
  const SparseProduct product(context, p);
  return p.transpose ? product.MultiplyTransposed() : product.Multiply();
}

}  // namespace tensord::cpu
