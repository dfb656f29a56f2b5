#ifndef TENSORD_CLIENT_CLI_BENCH_DESCRIBE_H_
#define TENSORD_CLIENT_CLI_BENCH_DESCRIBE_H_

// The parts of a report in words.

#include <string>

#include "client/cli/bench/report.h"

namespace tensord::cli::bench {

// Such as "localhost:50051 cuda:0".
std::string DescribeHost(const Host& host);
// Such as "AMD EPYC, AVX2, 2 threads".
std::string DescribeHardware(const BenchmarkResult::Platform& platform);

// Such as "mm float64 size=64K": the op, and what sweeps may vary.
std::string DescribeCase(const Case& result);

// Such as "float32 [8,64] [64,10]", with a repeated dtype left out and a list's like items counted.
std::string DescribeOperands(const BenchmarkResult& device);
// Such as "axes=[0,2] bins=256".
std::string DescribeParameters(const BenchmarkResult& device);

// "concurrency 4" or "rate 500/s".
std::string DescribeLevel(const LoadLevel& level);
// Such as "12 BUSY, 3 DEADLINE_EXCEEDED".
std::string DescribeErrors(const LoadResult& load);

}  // namespace tensord::cli::bench

#endif  // TENSORD_CLIENT_CLI_BENCH_DESCRIBE_H_
