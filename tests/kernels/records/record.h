#ifndef TENSORD_TESTS_KERNELS_RECORDS_RECORD_H_
#define TENSORD_TESTS_KERNELS_RECORDS_RECORD_H_

// Each op has one record, in the file of its family. ops_test.cc runs it over every dtype, layout,
// edge size, SIMD target and thread count.

#include <ostream>
#include <string_view>
#include <vector>

#include "tests/kernels/support/call.h"
#include "tests/kernels/support/sampler.h"

namespace tensord::test {

struct Record {
  // The name of its row.
  std::string_view op;
  // Draws valid arguments.
  Call (*sample)(Sampler&);
  // Follows the schema's description of the op, an element at a time.
  Arrays (*reference)(const Call&);
  // Complex division is the one inexact step that libraries round differently.
  int complex_ulps = 0;
};

inline void PrintTo(const Record& record, std::ostream* out) { *out << record.op; }

std::vector<Record> IndexingRecords();
std::vector<Record> BroadcastRecords();
std::vector<Record> DataFlowRecords();
std::vector<Record> ProductRecords();
std::vector<Record> SparseRecords();

inline std::vector<Record> AllRecords() {
  std::vector<Record> all;
  for (auto family :
       {IndexingRecords, BroadcastRecords, DataFlowRecords, ProductRecords, SparseRecords}) {
    for (const Record& record : family()) all.push_back(record);
  }
  return all;
}

}  // namespace tensord::test

#endif  // TENSORD_TESTS_KERNELS_RECORDS_RECORD_H_
