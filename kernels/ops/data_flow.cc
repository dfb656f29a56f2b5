// Splitting a tensor into slices by id, and putting slices together again.

#include <algorithm>

#include "absl/status/status_macros.h"
#include "kernels/ops/row.h"
#include "kernels/ops/rules.h"

namespace tensord {
namespace {

constexpr int64_t kMaxPartitions = 65536;

// The shape of one slice of `data`: what follows the shape of `ids`.
absl::StatusOr<Shape> SliceShape(const Shaped& data, const Shaped& ids) {
  const auto [id_end, tail] = std::ranges::mismatch(ids.shape, data.shape);
  if (id_end == ids.shape.end()) return Shape(tail, data.shape.end());
  return Mismatch(data, ids, "the shape of ", data.name, " must start with that of ", ids.name);
}

Shape Stacked(int64_t rows, Shape slice) {
  slice.insert(slice.begin(), rows);
  return slice;
}

absl::StatusOr<std::vector<Tensor>> DynamicPartition(Builder& b, const Dense& data,
                                                     const Dense& partitions,
                                                     int64_t num_partitions) {
  if (num_partitions < 1 || num_partitions > kMaxPartitions) {
    return Error(Reason::kInvalidArgument, "num_partitions is ", num_partitions,
                 "; it must be from 1 to ", kMaxPartitions);
  }
  ABSL_ASSIGN_OR_RETURN(const Shape slice,
                        SliceShape({"data", data.shape()}, {"partitions", partitions.shape()}));
  const int64_t rows = partitions.size();
  const int64_t width = ElementCount(slice);
  // Every block has a count for every partition, so it needs many more rows than that.
  const int64_t block_size = std::max((1 << 17) / (1 + width), 8 * num_partitions);
  const int64_t blocks = CeilDiv(rows, block_size);
  // The range follows the totals, so that one measurement brings both.
  const int64_t totals_at = blocks * num_partitions;
  const Dense counts = b.New(DType::kInt64, {totals_at + num_partitions + 2});
  const primitive::CountKeys counted = {
      partitions.Flattened(), block_size,
      counts.Restrided({blocks + 1, num_partitions}, {num_partitions, 1}),
      counts.Sliced(0, totals_at + num_partitions, 2)};
  b.Add(counted);
  ABSL_ASSIGN_OR_RETURN(const auto totals,
                        b.Measure(counts.Sliced(0, totals_at, num_partitions + 2)));
  ABSL_RETURN_IF_ERROR(
      CheckIndexRange("partitions", partitions.dtype(), totals.last(2), num_partitions).status());
  primitive::Partition partition = {data.Reshaped({rows, width}), counted};
  for (int64_t i = 0; i < num_partitions; ++i) {
    partition.outs.push_back(b.New(data.dtype(), Stacked(totals[i], slice)));
  }
  std::vector<Tensor> parts(partition.outs.begin(), partition.outs.end());
  b.Add(std::move(partition));
  return parts;
}

// The shape that the slices of all lists share.
absl::StatusOr<Shape> CommonSliceShape(const std::vector<Dense>& indices,
                                       const std::vector<Dense>& data) {
  if (indices.size() != data.size()) {
    return Error(Reason::kShapeMismatch, "indices has ", indices.size(), " tensors and data has ",
                 data.size(), "; the lists must have the same length");
  }
  Shape common;
  for (size_t i = 0; i < data.size(); ++i) {
    const std::string name = ItemName("data", i);
    ABSL_ASSIGN_OR_RETURN(
        const Shape slice,
        SliceShape({name, data[i].shape()}, {ItemName("indices", i), indices[i].shape()}));
    if (i == 0) common = slice;
    if (slice != common) {
      return Error(Reason::kShapeMismatch, "the slices of data[0] are ", FormatShape(common),
                   " and those of ", name, " are ", FormatShape(slice), "; they must be equal");
    }
  }
  return common;
}

// The greatest index, plus 1.
absl::StatusOr<int64_t> StitchedRows(Builder& b, const std::vector<Dense>& indices) {
  const Dense ranges = b.New(DType::kInt64, {std::ssize(indices), 2});
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    b.Add(primitive::Range{indices[i], ranges.Selected(0, i)});
  }
  ABSL_ASSIGN_OR_RETURN(const auto measured, b.Measure(ranges));
  int64_t rows = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(
        const int64_t greatest,
        CheckIndexRange(ItemName("indices", i), indices[i].dtype(), measured.subspan(2 * i), {}));
    if (greatest >= rows) rows = SaturatingAdd(greatest, 1);
  }
  return rows;
}

absl::StatusOr<Dense> DynamicStitch(Builder& b, const std::vector<Dense>& indices,
                                    const std::vector<Dense>& data) {
  ABSL_ASSIGN_OR_RETURN(const Shape slice, CommonSliceShape(indices, data));
  ABSL_ASSIGN_OR_RETURN(const int64_t rows, StitchedRows(b, indices));
  DType dtype = data.front().dtype();
  for (const Dense& part : data) dtype = Promote(dtype, part.dtype());

  Dense out = b.New(dtype, Stacked(rows, slice));
  const int64_t width = ElementCount(slice);
  primitive::Stitch stitch = {.out = out.Reshaped({rows, width})};
  for (size_t i = 0; i < data.size(); ++i) {
    stitch.parts.push_back({indices[i].Flattened(), data[i].Reshaped({indices[i].size(), width})});
  }
  b.Add(std::move(stitch));
  return out;
}

}  // namespace

std::vector<Op> DataFlowOps() {
  return {
      Row<DynamicPartition>("DynamicPartition", {"data", Indices("partitions"), "num_partitions"},
                            kAnyDType, make::Partitioned),
      Row<DynamicStitch>("DynamicStitch", {Indices("indices"), "data"}, kAnyDType, make::Dealt),
  };
}

}  // namespace tensord
