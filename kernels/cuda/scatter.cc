// A scatter first orders its writes by cell. Then one thread writes each cell: no atomics touch the
// elements, and sums are always added in the same order. exact_sums.cc spares most sums the sort.

#include <memory>

#include "kernels/cuda/exact_sums.h"
#include "kernels/cuda/moves.h"
#include "kernels/cuda/row_sums.h"
#include "kernels/cuda/scatter_cells.h"
#include "kernels/cuda/steps.h"
#include "kernels/cuda/writes.h"

namespace tensord::cuda {
namespace {

// A scatter of whole rows: `src` and `out` have one more axis than `index`, their last.
struct RowScatter {
  int64_t width() const { return src.shape().back(); }
  int64_t cells() const { return out.size() / width(); }

  Dense src;
  Dense index;
  Dense out;
};

RowScatter ByElements(const primitive::Scatter& p) {
  return {p.src.Unsqueezed(p.src.rank()), p.index, p.out.Unsqueezed(p.out.rank())};
}

// For an index that is constant along its last axis.
RowScatter ByRows(const primitive::Scatter& p) {
  return {p.src, p.index.Selected(p.index.rank() - 1, 0), p.out};
}

enum class Rows : uint8_t { kConstant, kWorthChecking, kVarying };

Rows RowsOf(const primitive::Scatter& p) {
  const int last = p.index.rank() - 1;
  if (last == p.axis) return Rows::kVarying;
  if (p.index.stride(last) == 0) return Rows::kConstant;
  return p.index.dim(last) >= 4 && p.index.size() >= 1 << 18 ? Rows::kWorthChecking
                                                             : Rows::kVarying;
}

struct CompareWithRowStart {
  static constexpr int kItems = 4;

  TENSORD_DEVICE void operator()(const Batch<kItems>& batch, Extremes& differs) const {
    int64_t offsets[2][kItems];
    own_and_start.Find(batch.positions, offsets);
    int64_t own[kItems];
    int64_t start[kItems];
    LoadBatch(dtype, index, offsets[0], own);
    LoadBatch(dtype, index, offsets[1], start);
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) differs.Include(own[i] != start[i] ? 1 : 0);
  }

  Indexer<2> own_and_start;
  const std::byte* index;
  DType dtype;
};

// What an earlier call found out about a view of a resident index.
struct RowsMemo final : Buffer::Memo {
  RowsMemo(const Dense& index, bool constant)
      : start(index.bytes()),
        dtype(index.dtype()),
        shape(index.shape()),
        strides(index.strides()),
        constant(constant) {}

  bool IsAbout(const Dense& index) const {
    return start == index.bytes() && dtype == index.dtype() && shape == index.shape() &&
           strides == index.strides();
  }

  const std::byte* start;
  DType dtype;
  Shape shape;
  Shape strides;
  bool constant;
};

absl::StatusOr<bool> HasConstantRows(const Context& context, const Dense& index) {
  const auto known = std::dynamic_pointer_cast<const RowsMemo>(index.buffer()->memo());
  if (known != nullptr && known->IsAbout(index)) return known->constant;
  Shape starts = index.strides();
  starts.back() = 0;
  const CompareWithRowStart compare = {
      {index.shape(), {index.strides(), starts}}, index.bytes(), index.dtype()};
  ABSL_ASSIGN_OR_RETURN(const Extremes differs,
                        AwaitExtremes(context, index, index.size(), compare));
  index.buffer()->set_memo(std::make_shared<RowsMemo>(index, differs.greatest == 0));
  return differs.greatest == 0;
}

struct LogScatter {
  static constexpr int kItems = 4;

  TENSORD_DEVICE void operator()(const Batch<kItems>& batch, Extremes& seen) const {
    int64_t cells[kItems];
    int64_t offsets[kItems];
    finder.Find(batch.positions, cells, offsets, seen);
    if (carried == nullptr) return log.Record(batch, cells, batch.positions);
    int64_t payloads[kItems];
    LoadBatch(carried_dtype, carried, offsets, payloads);
    log.Record(batch, cells, payloads);
  }

  ScatterCells finder;
  // Elements whose bits are sorted along in place of their positions, or null.
  const std::byte* carried;
  DType carried_dtype;
  WriteLog log;
};

DType UnsignedOfSize(int64_t size) {
  if (size <= 2) return size == 1 ? DType::kUint8 : DType::kUint16;
  return size == 4 ? DType::kUint32 : DType::kUint64;
}

absl::Status LogWrites(const Context& context, const primitive::Scatter& p, const RowScatter& s,
                       const WriteLog& log, bool carry) {
  const LogScatter visitor = {.finder = ScatterCells(s.index, p.axis, s.src, s.out),
                              .carried = carry ? s.src.bytes() : nullptr,
                              .carried_dtype = UnsignedOfSize(SizeOf(s.src.dtype())),
                              .log = log};
  return ForEachBatch(context, s.index.size(), RangeOrNull(p.range), visitor);
}

struct LastWriteRoute {
  TENSORD_DEVICE WriteLog::Entry Look(int64_t row) const { return log[row]; }
  TENSORD_DEVICE DType DTypeOf(WriteLog::Entry /*entry*/) const { return src.dtype; }
  TENSORD_DEVICE Move MoveOf(WriteLog::Entry entry, int64_t /*row*/, int64_t column) const {
    if (entry.write < 0) return {};
    return {src.Address(entry.write, column), out.Address(entry.cell, column)};
  }

  WriteLog log;
  RowView src;
  RowView out;
};

absl::Status StoreLast(const Context& context, const RowScatter& s, const WriteLog& log) {
  const LastWriteRoute route = {log, RowView(s.src), RowView(s.out)};
  const DType dtype = s.out.dtype();
  if (s.src.dtype() != dtype) return ConvertRows(context, log.size, s.width(), dtype, route);
  return MoveRows(context, log.size, s.width(), static_cast<int>(SizeOf(dtype)), route);
}

int64_t NumberSize(const Numbers& numbers) { return numbers.wide ? 8 : 4; }

// The elements in the low bytes of the sorted values, as [count, 1].
Dense CarriedElements(const WriteLog& log, DType dtype) {
  const int64_t size = NumberSize(log.pairs.values);
  return Dense(std::make_shared<Buffer>(log.pairs.values.data, log.size * size, nullptr), dtype, {})
      .Restrided({log.size, 1}, {size / SizeOf(dtype), 0});
}

WriteOrder OrderOf(const primitive::Scatter& p, const RowScatter& s) {
  return {s.index.size(), s.cells(), p.add ? WriteOrder::Keep::kAll : WriteOrder::Keep::kLast};
}

absl::Status ScatterRows(const Context& context, const primitive::Scatter& p, const RowScatter& s) {
  Scratch scratch(context);
  WriteOrder order = OrderOf(p, s);
  ABSL_ASSIGN_OR_RETURN(WriteLog log, order.Start(context, scratch));
  // Sorting small terms themselves spares reading them at random afterwards.
  const bool carry =
      p.add && s.width() == 1 && SizeOf(s.src.dtype()) <= NumberSize(log.pairs.values);
  ABSL_RETURN_IF_ERROR(LogWrites(context, p, s, log, carry));
  ABSL_ASSIGN_OR_RETURN(log, order.Finish(context));
  if (!p.add) return StoreLast(context, s, log);
  return SumRows(context, {.keys = {.listed = log.pairs.keys},
                           .order = carry ? Numbers() : log.pairs.values,
                           .terms = carry ? CarriedElements(log, s.src.dtype()) : s.src,
                           .dtype = ComputeType(s.out.dtype()),
                           .accumulate = true,
                           .out = s.out});
}

}  // namespace

int64_t ScratchBytes(const primitive::Scatter& p) {
  if (p.index.size() == 0 || p.out.size() == 0) return 0;
  const auto bytes = [&](const RowScatter& s) {
    return OrderOf(p, s).ScratchBytes() +
           (p.add ? RunSumScratchBytes(s.index.size(), s.width()) : 0);
  };
  const Rows rows = RowsOf(p);
  return Max(rows == Rows::kVarying ? 0 : bytes(ByRows(p)),
             rows == Rows::kConstant ? 0 : Max(bytes(ByElements(p)), ExactSumScratchBytes(p)));
}

absl::Status Run(const Context& context, const primitive::Scatter& p) {
  if (p.index.size() == 0 || p.out.size() == 0) {
    return p.range ? Run(context, primitive::Range{p.index, p.range}) : absl::OkStatus();
  }
  const Rows rows = RowsOf(p);
  bool constant = rows == Rows::kConstant;
  if (rows == Rows::kWorthChecking) {
    ABSL_ASSIGN_OR_RETURN(constant, HasConstantRows(context, p.index));
  }
  if (constant) return ScatterRows(context, p, ByRows(p));
  ABSL_ASSIGN_OR_RETURN(const bool added, TryAddExactly(context, p));
  return added ? absl::OkStatus() : ScatterRows(context, p, ByElements(p));
}

}  // namespace tensord::cuda
