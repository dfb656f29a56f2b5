#include <algorithm>

#include "tests/kernels/records/record.h"

namespace tensord::test {
namespace {

// The shape of `rows` slices of `data`, whose leading axes `index` spans.
Shape RowsOf(int64_t rows, const Array& data, const Array& index) {
  Shape shape(data.shape.begin() + index.rank(), data.shape.end());
  shape.insert(shape.begin(), rows);
  return shape;
}

Call SamplePartition(Sampler& s) {
  const Shape shape = s.Dims(s.Rank());
  const Shape prefix(shape.begin(), shape.begin() + s.Below(std::ssize(shape) + 1));
  const int64_t count = s.OneOf({1, 2, 8, 9, 300});
  return {{"data", s.Dense(shape)},
          {"partitions", s.Indices(prefix, count)},
          {"num_partitions", count}};
}

Arrays Partition(const Call& call) {
  const Array& data = call.Get("data");
  const Array& ids = call.Get("partitions");
  const int64_t width = ElementCount(RowsOf(1, data, ids));
  Arrays parts(call.Get<int64_t>("num_partitions"), Array::Zeros(data.dtype, RowsOf(0, data, ids)));
  for (int64_t i = 0; i < ids.size(); ++i) {
    Array& part = parts[ids.values[i].bits];
    ++part.shape[0];
    for (int64_t j = 0; j < width; ++j) part.values.push_back(data.values[i * width + j]);
  }
  return parts;
}

Call SampleStitch(Sampler& s) {
  const Shape dims = s.Dims(s.Rank());
  const auto tail = dims.begin() + s.Below(std::ssize(dims) + 1);
  const Shape head(dims.begin(), tail);
  const int64_t rows = ElementCount(head) * s.OneOf({1, 2}) + 1;
  Arrays indices;
  Arrays data;
  for (int64_t left = 1 + s.Below(3); left > 0; --left) {
    Shape shape = data.empty() ? head : Shape(s.Below(3), s.Below(3));
    indices.push_back(s.Indices(shape, rows));
    shape.insert(shape.end(), tail, dims.end());
    data.push_back(s.Dense(shape, data.empty() ? s.dtype() : s.other_dtype()));
  }
  return {{"indices", indices}, {"data", data}};
}

Arrays Stitch(const Call& call) {
  const auto& indices = call.Get<Arrays>("indices");
  const auto& data = call.Get<Arrays>("data");
  int64_t rows = 0;
  DType dtype = data[0].dtype;
  for (size_t m = 0; m < data.size(); ++m) {
    dtype = Promote(dtype, data[m].dtype);
    for (const Number& row : indices[m].values) rows = std::max(rows, row.integer() + 1);
  }
  Array out = Array::Zeros(dtype, RowsOf(rows, data[0], indices[0]));
  const int64_t width = ElementCount(RowsOf(1, data[0], indices[0]));
  for (size_t m = 0; m < data.size(); ++m) {
    for (int64_t i = 0; i < data[m].size(); ++i) {
      out.values[indices[m].values[i / width].integer() * width + i % width] = data[m].values[i];
    }
  }
  return {out};
}

}  // namespace

std::vector<Record> DataFlowRecords() {
  return {{"DynamicPartition", SamplePartition, Partition},
          {"DynamicStitch", SampleStitch, Stitch}};
}

}  // namespace tensord::test
