// Numbers the rows of all parts, finds the last that goes to each row of the result, and moves it.

#include <vector>

#include "kernels/cuda/moves.h"
#include "kernels/cuda/steps.h"
#include "kernels/cuda/upload.h"
#include "kernels/cuda/writes.h"

namespace tensord::cuda {
namespace {

struct StitchPart {
  // The number of its first row.
  int64_t first;
  const std::byte* index;
  int64_t index_stride;
  const std::byte* rows;
  DType index_dtype;
  DType dtype;
  // Of the unit in which its rows are moved.
  int word_size;
};

struct StitchParts {
  TENSORD_DEVICE const StitchPart& Holding(int64_t row) const {
    return parts[FirstNot(1, count, [&](int64_t i) { return parts[i].first <= row; }) - 1];
  }

  const StitchPart* parts;
  int64_t count;
};

struct LogStitch {
  static constexpr int kItems = 8;

  TENSORD_DEVICE void operator()(int64_t thread) const {
    // Parts often sweep the result in order. When they do so side by side, the cache holds the
    // stretch of the log that all of them are at.
    const int64_t step = sweeps.Divide(thread / kThreads);
    const int64_t tile = (thread / kThreads - step * sweeps.value()) * tiles_per_sweep + step;
    const auto batch = Batch<kItems>::OfTile(tile, thread % kThreads, rows);
    if (batch.size == 0) return;
    int64_t cells[kItems];
    LoadIndices(batch, cells);
    log.Record(batch, cells, batch.positions);
  }

  TENSORD_DEVICE void LoadIndices(const Batch<kItems>& batch, int64_t (&cells)[kItems]) const {
    const StitchPart last = parts.Holding(batch.positions[kItems - 1]);
    if (last.first <= batch.positions[0]) {
      int64_t offsets[kItems];
      TENSORD_UNROLL
      for (int i = 0; i < kItems; ++i) offsets[i] = IndexOffset(last, batch.positions[i]);
      return LoadBatch(last.index_dtype, last.index, offsets, cells);
    }
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      const StitchPart& part = parts.Holding(batch.positions[i]);
      cells[i] =
          LoadAs<int64_t>(part.index_dtype, part.index, IndexOffset(part, batch.positions[i]));
    }
  }

  static TENSORD_DEVICE int64_t IndexOffset(const StitchPart& part, int64_t row) {
    return (row - part.first) * part.index_stride;
  }

  StitchParts parts;
  int64_t rows;
  Divisor sweeps;
  int64_t tiles_per_sweep;
  WriteLog log;
};

struct StitchRoute {
  TENSORD_DEVICE WriteLog::Entry Look(int64_t row) const { return log[row]; }
  TENSORD_DEVICE DType DTypeOf(WriteLog::Entry entry) const {
    return parts.Holding(entry.write).dtype;
  }
  TENSORD_DEVICE Move MoveOf(WriteLog::Entry entry, int64_t /*row*/, int64_t column) const {
    std::byte* to = out + (entry.cell * width + column) * word_size;
    // A table lists the rows that stay zero too.
    if (entry.write < 0) return {nullptr, log.table != nullptr ? to : nullptr};
    const StitchPart& part = parts.Holding(entry.write);
    return {part.rows + ((entry.write - part.first) * width + column) * part.word_size, to};
  }

  WriteLog log;
  StitchParts parts;
  std::byte* out;
  int64_t width;
  int word_size;
};

int64_t RowCount(const primitive::Stitch& p) {
  int64_t rows = 0;
  for (const auto& part : p.parts) rows += part.index.size();
  return rows;
}

// The widest unit that all rows can move in, or 0 if some must be converted.
int CommonWordSize(const primitive::Stitch& p) {
  uint64_t bits = AddressBits(p.out.bytes()) | (p.out.dim(1) * SizeOf(p.out.dtype()));
  for (const auto& part : p.parts) {
    if (part.rows.dtype() != p.out.dtype()) return 0;
    bits |= AddressBits(part.rows.bytes());
  }
  return WidestWord(bits);
}

absl::StatusOr<StitchParts> UploadParts(const Context& context, Scratch& scratch,
                                        const primitive::Stitch& p, int word_size) {
  std::vector<StitchPart> parts;
  int64_t first = 0;
  for (const auto& [index, rows] : p.parts) {
    if (index.size() == 0) continue;
    parts.push_back({first, index.bytes(), index.stride(0), rows.bytes(), index.dtype(),
                     rows.dtype(),
                     word_size != 0 ? word_size : static_cast<int>(SizeOf(rows.dtype()))});
    first += index.size();
  }
  ABSL_ASSIGN_OR_RETURN(const StitchPart* table, Upload(context, scratch, parts));
  return StitchParts{table, std::ssize(parts)};
}

absl::Status LogRows(const Context& context, const StitchParts& parts, int64_t rows,
                     const WriteLog& log) {
  const int64_t tiles = CeilDiv(rows, Batch<LogStitch::kItems>::kTileSize);
  const int64_t sweeps = Min(parts.count, tiles);
  const int64_t tiles_per_sweep = CeilDiv(tiles, sweeps);
  return ForEach(context, sweeps * tiles_per_sweep * kThreads,
                 LogStitch{parts, rows, Divisor(sweeps), tiles_per_sweep, log});
}

}  // namespace

int64_t ScratchBytes(const primitive::Stitch& p) {
  const int64_t rows = RowCount(p);
  if (rows == 0 || p.out.size() == 0) return 0;
  return Scratch::Bytes<StitchPart>(std::ssize(p.parts)) +
         WriteOrder(rows, p.out.dim(0), WriteOrder::Keep::kLast).ScratchBytes();
}

absl::Status Run(const Context& context, const primitive::Stitch& p) {
  const int64_t rows = RowCount(p);
  if (rows == 0 || p.out.size() == 0) return Zero(context, p.out.bytes(), p.out.size_bytes());
  Scratch scratch(context);
  const int word_size = CommonWordSize(p);
  ABSL_ASSIGN_OR_RETURN(const StitchParts parts, UploadParts(context, scratch, p, word_size));
  WriteOrder order(rows, p.out.dim(0), WriteOrder::Keep::kLast);
  ABSL_ASSIGN_OR_RETURN(WriteLog log, order.Start(context, scratch));
  ABSL_RETURN_IF_ERROR(LogRows(context, parts, rows, log));
  ABSL_ASSIGN_OR_RETURN(log, order.Finish(context));
  if (log.table == nullptr) {
    ABSL_RETURN_IF_ERROR(Zero(context, p.out.bytes(), p.out.size_bytes()));
  }
  const auto element_size = static_cast<int>(SizeOf(p.out.dtype()));
  if (word_size == 0) {
    return ConvertRows(context, log.size, p.out.dim(1), p.out.dtype(),
                       StitchRoute{log, parts, p.out.bytes(), p.out.dim(1), element_size});
  }
  const int64_t width = p.out.dim(1) * element_size / word_size;
  return MoveRows(context, log.size, width, word_size,
                  StitchRoute{log, parts, p.out.bytes(), width, word_size});
}

}  // namespace tensord::cuda
