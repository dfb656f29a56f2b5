#include "kernels/core/primitives.h"

#include <algorithm>

namespace tensord {
namespace {

// Doubles, because sizes multiply past 64 bits in plans that are about to be refused.
double Count(const Dense& x) { return x ? static_cast<double>(x.size()) : 0; }

// Reading or writing in order, at 16 bytes a nanosecond.
double Stream(const Dense& x) { return Count(x) * static_cast<double>(SizeOf(x.dtype())) / 16; }

// Each scattered access is likely a cache miss.
constexpr double kRandomAccess = 2;

// For one element, beyond moving it.
double MathCost(const primitive::Map::Instruction& instruction) {
  if (instruction.formula < Formula::kFloorDivide) return 0;
  return IsComplex(instruction.dtype) ? 30 : static_cast<double>(SizeOf(instruction.dtype)) / 4;
}

double Cost(const primitive::Map& p) {
  double cost = 0;
  for (const auto& output : p.outputs) cost += Stream(output.tensor);
  cost *= static_cast<double>(p.instructions.size());
  const auto elements = static_cast<double>(ElementCount(p.shape));
  for (const auto& instruction : p.instructions) {
    if (instruction.code == primitive::Map::Code::kApply) cost += elements * MathCost(instruction);
  }
  return cost;
}
double Cost(const primitive::Copy& p) { return 2 * Stream(p.to); }
double Cost(const primitive::Range& p) { return Stream(p.x); }
double Cost(const primitive::Histogram& p) { return Count(p.x) + Count(p.counts); }
double Cost(const primitive::CountValues& p) { return Count(p.x) + Count(p.counts); }
double Cost(const primitive::Gather& p) { return kRandomAccess * Count(p.index); }
double Cost(const primitive::Scatter& p) { return kRandomAccess * Count(p.index); }
double Cost(const primitive::Stitch& p) {
  double cost = Stream(p.out);
  for (const auto& part : p.parts) cost += kRandomAccess * Count(part.index) + Stream(part.rows);
  return cost;
}
double Cost(const primitive::CountNonzero& p) { return Stream(p.x); }
double Cost(const primitive::Nonzero& p) { return Stream(p.x) + Count(p.out); }
double Cost(const primitive::CountKeys& p) { return Count(p.keys) + Count(p.before); }
double Cost(const primitive::Partition& p) { return Cost(p.counted) + 2 * Stream(p.data); }
double Cost(const primitive::SortRows& p) { return 10 * (Count(p.order) + Count(p.keys)); }
double Cost(const primitive::Search& p) { return 10 * Count(p.out); }
double Cost(const primitive::SegmentIds& p) { return 2 * Count(p.offsets) + Count(p.out); }
double Cost(const primitive::SegmentSum& p) { return Count(p.values) + 2 * Count(p.out); }
double Cost(const primitive::Union& p) {
  return 5 * (Count(p.out.values) + Count(p.out.row_offsets));
}
double Cost(const primitive::Gemm& p) {
  const double products = Count(p.a) * static_cast<double>(p.b.dim(2));
  const double lane_width = static_cast<double>(SizeOf(ComputeType(p.out.dtype()))) / 128;
  return products * lane_width * (IsInteger(p.out.dtype()) ? 4 : 1) + Stream(p.a) + Stream(p.b) +
         Stream(p.out);
}
double Cost(const primitive::SparseMatmul& p) {
  const auto row_bytes = static_cast<double>(p.b.dim(1) * SizeOf(p.b.dtype()));
  return Count(p.a.values) * (kRandomAccess + row_bytes / 32) + Count(p.a.row_offsets) +
         Stream(p.out);
}

double Cost(const primitive::Nearest& p) {
  const auto queries = static_cast<double>(p.queries.dim(0));
  return Stream(p.rows) + queries * (Count(p.rows) / 32 + static_cast<double>(p.rows.dim(0)) / 8) +
         200 * Count(p.scores);
}

}  // namespace

int64_t EstimateCost(const Primitive& step) {
  constexpr double kOverhead = 200;
  const double cost = std::visit([](const auto& p) { return Cost(p); }, step);
  return static_cast<int64_t>(std::min(kOverhead + cost, 0x1p62));
}

}  // namespace tensord
