#ifndef TENSORD_KERNELS_CPU_KERNELS_H_
#define TENSORD_KERNELS_CPU_KERNELS_H_

// The CPU kernel of each primitive; primitives.h has their contracts.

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

}  // namespace tensord::cpu

#endif  // TENSORD_KERNELS_CPU_KERNELS_H_
