#include "kernels/ops/work.h"

#include <algorithm>
#include <vector>

namespace tensord {
namespace {

std::vector<Dense> PartsOf(const Tensor& tensor) {
  if (const auto* dense = std::get_if<Dense>(&tensor)) return {*dense};
  const auto& sparse = std::get<Sparse>(tensor);
  std::vector<Dense> parts = {sparse.keys(), sparse.values()};
  if (sparse.is_csr()) parts.push_back(sparse.row_offsets());
  return parts;
}

// Without the repeats of broadcast axes.
int64_t DistinctElements(const Dense& x) {
  int64_t count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.stride(axis) != 0 || x.dim(axis) == 0) count = SaturatingMul(count, x.dim(axis));
  }
  return count;
}

// The real operations in one application.
double OperationsOf(Formula formula, DType dtype) {
  const bool complex = IsComplex(dtype);
  if (formula == Formula::kAdd || formula == Formula::kSubtract) return complex ? 2 : 1;
  if (formula == Formula::kMultiply) return complex ? 6 : 1;
  if (formula == Formula::kDivide) return complex ? 11 : 1;
  return 0;
}

}  // namespace

// Notes what each primitive reads and computes.
struct WorkMeter::Counter {
  Source* SourceOf(const Dense& x) const {
    const auto source = meter.sources_.find(x.buffer().get());
    return source == meter.sources_.end() ? nullptr : &source->second;
  }

  void Read(const Dense& x, int64_t most_elements = kMaxInt64) const {
    Source* source = SourceOf(x);
    if (source == nullptr) return;
    const int64_t bytes = std::min(DistinctElements(x), most_elements) * SizeOf(x.dtype());
    source->read = std::min(source->size, source->read + bytes);
  }
  void Read(const primitive::Entries& entries) const {
    for (const Dense& part : {entries.row_offsets, entries.keys, entries.values}) Read(part);
  }
  // An index that is constant along its rows may remember its one column.
  void ReadIndex(const Dense& index, int axis) const {
    const Source* source = SourceOf(index);
    const int last = index.rank() - 1;
    const bool collapsed = source != nullptr && source->has_memo && axis != last;
    meter.work_.cached |= collapsed;
    Read(collapsed ? index.Sliced(last, 0, 1) : index);
  }

  void Compute(Formula formula, DType dtype, double times) const {
    Work& work = meter.work_;
    double& total = KindOf(dtype) < Kind::kFloat         ? work.integer_operations
                    : RealType(dtype) == DType::kFloat64 ? work.float64_operations
                                                         : work.float32_operations;
    total += OperationsOf(formula, dtype) * times;
  }
  void MultiplyAdd(DType dtype, int64_t terms, int64_t columns) const {
    const double times = static_cast<double>(terms) * static_cast<double>(columns);
    Compute(Formula::kMultiply, dtype, times);
    Compute(Formula::kAdd, dtype, times);
  }

  void operator()(const primitive::Map& p) const {
    for (const Dense& input : p.inputs) Read(input);
    const auto elements = static_cast<double>(ElementCount(p.shape));
    for (const primitive::Map::Instruction& step : p.instructions) {
      if (step.code != primitive::Map::Code::kApply) continue;
      if (step.dtype == DType::kInt64) {
        meter.int64_operations_ += OperationsOf(step.formula, step.dtype) * elements;
      } else {
        Compute(step.formula, step.dtype, elements);
      }
    }
  }
  void operator()(const primitive::Copy& p) const { Read(p.from); }
  void operator()(const primitive::Range& p) const { Read(p.x); }
  void operator()(const primitive::Histogram& p) const { Read(p.x); }
  void operator()(const primitive::CountValues& p) const { Read(p.x); }
  void operator()(const primitive::Gather& p) const {
    Read(p.x, p.out.size());
    ReadIndex(p.index, p.axis);
  }
  void operator()(const primitive::Scatter& p) const {
    Read(p.src);
    ReadIndex(p.index, p.axis);
    // Sums may be kept wider than their terms, which the op does not ask for.
    if (p.add) Compute(Formula::kAdd, p.src.dtype(), static_cast<double>(p.index.size()));
  }
  void operator()(const primitive::Stitch& p) const {
    for (const primitive::Stitch::Part& part : p.parts) {
      Read(part.index);
      Read(part.rows);
    }
  }
  void operator()(const primitive::CountNonzero& p) const { Read(p.x); }
  void operator()(const primitive::Nonzero& p) const { Read(p.x); }
  void operator()(const primitive::CountKeys& p) const { Read(p.keys); }
  void operator()(const primitive::Partition& p) const { Read(p.data); }
  void operator()(const primitive::SortRows& p) const { Read(p.keys); }
  void operator()(const primitive::Search& p) const {
    Read(p.sorted, p.out.size());
    Read(p.queries);
  }
  void operator()(const primitive::SegmentIds& p) const { Read(p.offsets); }
  void operator()(const primitive::SegmentSum& p) const {
    Read(p.values);
    Read(p.offsets);
    Compute(Formula::kAdd, p.values.dtype(), static_cast<double>(p.values.size()));
  }
  void operator()(const primitive::Union& p) const {
    Read(p.a);
    Read(p.b);
    Compute(p.formula, p.out.values.dtype(), static_cast<double>(p.out.values.size()));
  }
  void operator()(const primitive::Gemm& p) const {
    Read(p.a);
    Read(p.b);
    MultiplyAdd(p.out.dtype(), p.a.size(), p.b.dim(2));
  }
  void operator()(const primitive::SparseMatmul& p) const {
    Read(p.a);
    Read(p.b, SaturatingMul(p.a.values.size(), p.b.dim(1)));
    MultiplyAdd(p.out.dtype(), p.a.values.size(), p.b.dim(1));
  }

  void operator()(const primitive::Nearest& p) const {
    for (const Dense& x : {p.rows, p.queries, p.mask}) Read(x);
    MultiplyAdd(DType::kFloat32, p.rows.size(), p.queries.dim(0));
  }

  WorkMeter& meter;
};

WorkMeter::WorkMeter(std::span<const Tensor> operands) {
  for (const Tensor& operand : operands) {
    AddSources(operand, /*remembered=*/false);
    const auto* sparse = std::get_if<Sparse>(&operand);
    if (sparse == nullptr) continue;
    has_sparse_operand_ = true;
    if (sparse->canonical()) continue;
    if (const std::optional<Sparse> sorted = sparse->cached_canonical()) {
      AddSources(*sorted, /*remembered=*/true);
    }
  }
}

void WorkMeter::AddSources(const Tensor& tensor, bool remembered) {
  for (const Dense& part : PartsOf(tensor)) {
    const std::shared_ptr<Buffer>& buffer = part.buffer();
    sources_.insert(
        {buffer.get(), {buffer, part.size_bytes(), remembered, buffer->memo() != nullptr}});
  }
}

void WorkMeter::Add(const Primitive& step) { std::visit(Counter{*this}, step); }

Work WorkMeter::Finish(std::span<const Tensor> results) const {
  Work work = work_;
  for (const auto& [buffer, source] : sources_) {
    work.bytes += source.read;
    work.cached |= source.remembered && source.read > 0;
  }
  bool any_sparse = has_sparse_operand_;
  for (const Tensor& result : results) {
    any_sparse |= std::holds_alternative<Sparse>(result);
    for (const Dense& part : PartsOf(result)) {
      const auto shared = sources_.find(part.buffer().get());
      if (shared == sources_.end()) {
        work.bytes += part.size_bytes();
      } else {
        work.cached |= shared->second.remembered;
      }
    }
  }
  if (!any_sparse) work.integer_operations += int64_operations_;
  return work;
}

}  // namespace tensord
