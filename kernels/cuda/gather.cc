#include "kernels/cuda/extremes.h"
#include "kernels/cuda/moves.h"
#include "kernels/cuda/steps.h"

namespace tensord::cuda {
namespace {

struct GatherElements {
  static constexpr int kItems = 4;

  TENSORD_DEVICE void operator()(const Batch<kItems>& batch, Extremes& seen) const {
    int64_t offsets[2][kItems];
    index_and_origin.Find(batch.positions, offsets);
    int64_t indices[kItems];
    LoadBatch(index_dtype, index, offsets[0], indices);
    Move moves[kItems];
    TENSORD_UNROLL
    for (int i = 0; i < kItems; ++i) {
      seen.Include(indices[i]);
      const bool good = IsBelow(indices[i], limit);
      moves[i] = {good ? x + (offsets[1][i] + indices[i] * stride) * element_size : nullptr,
                  i < batch.size ? out + batch.positions[i] * element_size : nullptr};
    }
    MoveBatch(element_size, moves);
  }

  Indexer<2> index_and_origin;
  const std::byte* index;
  DType index_dtype;
  const std::byte* x;
  int64_t limit;
  int64_t stride;
  std::byte* out;
  int element_size;
};

}  // namespace

absl::Status Run(const Context& context, const primitive::Gather& p) {
  Shape origins = p.x.strides();
  origins[p.axis] = 0;
  const GatherElements gather = {
      .index_and_origin = {p.index.shape(), {p.index.strides(), origins}},
      .index = p.index.bytes(),
      .index_dtype = p.index.dtype(),
      .x = p.x.bytes(),
      .limit = p.x.dim(p.axis),
      .stride = p.x.stride(p.axis),
      .out = p.out.bytes(),
      .element_size = static_cast<int>(SizeOf(p.out.dtype()))};
  return ForEachBatch(context, p.index.size(), RangeOrNull(p.range), gather);
}

}  // namespace tensord::cuda
