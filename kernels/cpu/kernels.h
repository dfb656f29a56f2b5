#ifndef TENSORD_KERNELS_CPU_KERNELS_H_
#define TENSORD_KERNELS_CPU_KERNELS_H_

// The CPU kernel of each primitive; primitives.h has their contracts.
//
// ScratchBytes is the most that Run takes from the workspace. It reads no tensor memory, saturates,
// and never falls as the thread count grows.

#include <cstdint>

#include "absl/status/status.h"
#include "kernels/core/primitives.h"
#include "kernels/cpu/context.h"

namespace tensord::cpu {

absl::Status Run(const Context& context, const primitive::Map& p);
absl::Status Run(const Context& context, const primitive::Copy& p);
absl::Status Run(const Context& context, const primitive::Range& p);
absl::Status Run(const Context& context, const primitive::Histogram& p);
absl::Status Run(const Context& context, const primitive::CountValues& p);
absl::Status Run(const Context& context, const primitive::Gather& p);
absl::Status Run(const Context& context, const primitive::Scatter& p);
absl::Status Run(const Context& context, const primitive::Stitch& p);
absl::Status Run(const Context& context, const primitive::CountNonzero& p);
absl::Status Run(const Context& context, const primitive::Nonzero& p);
absl::Status Run(const Context& context, const primitive::CountKeys& p);
absl::Status Run(const Context& context, const primitive::Partition& p);
absl::Status Run(const Context& context, const primitive::SortRows& p);
absl::Status Run(const Context& context, const primitive::Search& p);
absl::Status Run(const Context& context, const primitive::SegmentIds& p);
absl::Status Run(const Context& context, const primitive::SegmentSum& p);
absl::Status Run(const Context& context, const primitive::Union& p);
absl::Status Run(const Context& context, const primitive::Gemm& p);
absl::Status Run(const Context& context, const primitive::SparseMatmul& p);
absl::Status Run(const Context& context, const primitive::Nearest& p);

int64_t ScratchBytes(const CpuOptions& options, const primitive::Map& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::Copy& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::Histogram& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::CountValues& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::Scatter& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::Stitch& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::Nonzero& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::CountKeys& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::Partition& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::SortRows& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::Union& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::Gemm& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::SparseMatmul& p);
int64_t ScratchBytes(const CpuOptions& options, const primitive::Nearest& p);

// These need only the stack.
inline int64_t ScratchBytes(const CpuOptions&, const primitive::Range&) { return 0; }
inline int64_t ScratchBytes(const CpuOptions&, const primitive::Gather&) { return 0; }
inline int64_t ScratchBytes(const CpuOptions&, const primitive::CountNonzero&) { return 0; }
inline int64_t ScratchBytes(const CpuOptions&, const primitive::Search&) { return 0; }
inline int64_t ScratchBytes(const CpuOptions&, const primitive::SegmentIds&) { return 0; }
inline int64_t ScratchBytes(const CpuOptions&, const primitive::SegmentSum&) { return 0; }

// Copy, between dtypes that may differ, and its scratch for `size` elements.
absl::Status Convert(const Context& context, const Dense& from, const Dense& to);
int64_t ConvertBytes(const CpuOptions& options, int64_t size, DType from, DType to);

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_KERNELS_H_
