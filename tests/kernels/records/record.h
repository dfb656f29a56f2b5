#ifndef TENSORD_TESTS_KERNELS_RECORDS_RECORD_H_
#define TENSORD_TESTS_KERNELS_RECORDS_RECORD_H_

// Each op has one record, in the file of its family. ops_test.cc runs it over every dtype, layout,
// edge size, SIMD target and thread count.

#include <functional>
#include <ostream>
#include <string_view>
#include <vector>

#include "kernels/ops/op.h"
#include "tests/kernels/support/call.h"
#include "tests/kernels/support/sampler.h"

namespace tensord::test {

struct Record {
  // float32, if the op takes it.
  DType usual_dtype() const {
    return FindOp(op)->dtypes.contains(DType::kFloat32) ? DType::kFloat32 : DType::kInt32;
  }

  // The name of its row.
  std::string_view op;
  // Draws valid arguments.
  std::function<Call(Sampler&)> sample;
  // Follows the schema's description of the op, an element at a time.
  std::function<Arrays(const Call&)> reference;
  Tolerance tolerance;
};

inline void PrintTo(const Record& record, std::ostream* out) { *out << record.op; }

std::vector<Record> IndexingRecords();
std::vector<Record> BroadcastRecords();
std::vector<Record> DataFlowRecords();
std::vector<Record> ProductRecords();
std::vector<Record> SparseRecords();
std::vector<Record> ElementwiseRecords();
std::vector<Record> SearchRecords();

inline std::vector<Record> AllRecords() {
  std::vector<Record> all;
  for (auto family : {IndexingRecords, BroadcastRecords, DataFlowRecords, ProductRecords,
                      SparseRecords, ElementwiseRecords, SearchRecords}) {
    for (const Record& record : family()) all.push_back(record);
  }
  return all;
}

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_RECORDS_RECORD_H_
