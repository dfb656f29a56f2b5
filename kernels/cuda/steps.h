#ifndef TENSORD_KERNELS_CUDA_STEPS_H_
#define TENSORD_KERNELS_CUDA_STEPS_H_

// The primitives behind RunPortable. Gemm is a library's work, so the back end keeps it.

#include <cstdint>

#include "absl/status/status.h"
#include "kernels/cuda/kernels.h"

namespace tensord::cuda {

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
absl::Status Run(const Context& context, const primitive::SparseMatmul& p);
absl::Status Run(const Context& context, const primitive::Nearest& p);

// The most that Run takes from the workspace. The other primitives take nothing.
int64_t ScratchBytes(const primitive::Map& p);
int64_t ScratchBytes(const primitive::Scatter& p);
int64_t ScratchBytes(const primitive::Stitch& p);
int64_t ScratchBytes(const primitive::CountNonzero& p);
int64_t ScratchBytes(const primitive::CountKeys& p);
int64_t ScratchBytes(const primitive::Partition& p);
int64_t ScratchBytes(const primitive::SortRows& p);
int64_t ScratchBytes(const primitive::SegmentIds& p);
int64_t ScratchBytes(const primitive::SegmentSum& p);
int64_t ScratchBytes(const primitive::Union& p);
int64_t ScratchBytes(const primitive::SparseMatmul& p);
int64_t ScratchBytes(const primitive::Nearest& p);

}  // namespace tensord::cuda

#endif  // TENSORD_KERNELS_CUDA_STEPS_H_
