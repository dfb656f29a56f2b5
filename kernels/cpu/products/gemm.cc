// Runs the blocks of a dense product on threads, converting operands a block at a time.

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/cpu/cast.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/products/block.h"
#include "kernels/cpu/products/partial_sums.h"
#include "kernels/cpu/products/tiling.h"

namespace tensord::cpu {
namespace {

using Kernel = Tiling::Kernel;

// Reads an operand in the dtype of the product.
class Source {
 public:
  Source(const Dense& tensor, DType dtype)
      : data_(tensor.bytes()),
        from_size_(SizeOf(tensor.dtype())),
        to_size_(SizeOf(dtype)),
        cast_(tensor.dtype() == dtype ? nullptr : FindCastLoop(tensor.dtype(), dtype)) {}

  bool converts() const { return cast_ != nullptr; }
  const std::byte* at(int64_t offset) const { return data_ + offset * from_size_; }

  // Copies `rows` rows of `length` elements. Strides are in elements.
  void Read(int64_t offset, int64_t stride, int64_t rows, int64_t length, std::byte* to,
            int64_t to_stride) const {
    if (stride == length && to_stride == length) length *= std::exchange(rows, 1);
    for (int64_t row = 0; row < rows; ++row, offset += stride, to += to_stride * to_size_) {
      if (converts()) {
        cast_(at(offset), to, length);
      } else {
        std::memcpy(to, at(offset), length * to_size_);
      }
    }
  }

 private:
  const std::byte* data_;
  int64_t from_size_;
  int64_t to_size_;
  CastLoop cast_;
};

// Transposes each [k, n] matrix of the block's b into `to`.
template <int64_t kSize = 1>
void TransposeB(const Block& block, std::byte* to) {
  if constexpr (kSize < 16) {
    if (SizeOf(block.dtype) != kSize) return TransposeB<2 * kSize>(block, to);
  }
  const int64_t k = block.k;
  const int64_t stride = block.b_stride * kSize;
  for (int64_t column = 0; column < block.count * block.n; ++column) {
    const std::byte* from = block.b + column / block.n * k * stride + column % block.n * kSize;
    for (int64_t i = 0; i < k; ++i, to += kSize) std::memcpy(to, from + i * stride, kSize);
  }
}

// A sum over the batch is one product whose k runs through all of the batch.
ProductShape ShapeOf(const primitive::Gemm& p) {
  if (p.out.rank() == 2) return {1, p.a.dim(1), p.b.dim(2), p.a.dim(0) * p.a.dim(2)};
  return {p.a.dim(0), p.a.dim(1), p.b.dim(2), p.a.dim(2)};
}

// How a product with no empty side is cut up, and the scratch that this takes.
struct Schedule {
  Schedule(const CpuOptions& options, const primitive::Gemm& p);

  ProductShape shape;
  Tiling tiling;
  int64_t parts;
  int64_t row_tiles;
  int64_t column_tiles;
  int64_t tiles;
  int64_t tile_work;
  bool packs_b;
  bool transposes_b;
  Slots packed_a;
  Slots packed_b;
  Slots transposed_b;
  Slots partial_sums;
};

Schedule::Schedule(const CpuOptions& options, const primitive::Gemm& p)
    : shape(ShapeOf(p)),
      tiling(ChooseTiling(shape, p.out.dtype(), ToComplex(p.alpha) == 0.0)),
      parts(CeilDiv(shape.k, tiling.part_depth)),
      row_tiles(CeilDiv(shape.m, tiling.block.m)),
      column_tiles(CeilDiv(shape.n, tiling.block.n)),
      tiles(CeilDiv(shape.batch, tiling.block.batch) * parts * row_tiles * column_tiles),
      packs_b(p.b.dtype() != p.out.dtype() || tiling.pack_b),
      transposes_b(tiling.kernel == Kernel::kDots && shape.n > 1) {
  const ProductShape& most = tiling.block;
  const int64_t size = SizeOf(p.out.dtype());
  const int64_t per_depth = most.m * most.n * size / 32 + most.m + most.n;
  tile_work = SaturatingAdd(SaturatingMul(most.batch * per_depth, tiling.part_depth),
                            most.batch * most.m * most.n);
  const int64_t workers =
      std::min<int64_t>(Workers(options, SaturatingMul(tiles, tile_work)), tiles);
  const bool a_is_split = shape.k != p.a.dim(2);
  if (p.a.dtype() != p.out.dtype() || a_is_split) {
    packed_a = {most.batch * most.m * most.k * size, workers};
  }
  const Slots b_blocks = {most.batch * most.k * most.n * size, workers};
  if (packs_b) packed_b = b_blocks;
  if (transposes_b) transposed_b = b_blocks;
  if (parts > 1) partial_sums = {p.out.size_bytes(), parts};
}

class Product {
 public:
  Product(const Context& context, const primitive::Gemm& p, const Schedule& schedule)
      : context_(context),
        p_(p),
        schedule_(schedule),
        dtype_(p.out.dtype()),
        size_(SizeOf(dtype_)),
        shape_(schedule.shape),
        tiling_(schedule.tiling),
        parts_(schedule.parts),
        a_(p.a, dtype_),
        b_(p.b, dtype_),
        scaled_(ToComplex(p.alpha) != 1.0 && StoreScalar(p.alpha, dtype_, alpha_.data())) {}

  absl::Status Run() {
    ABSL_ASSIGN_OR_RETURN(packed_a_, context_.NewScratch(schedule_.packed_a));
    ABSL_ASSIGN_OR_RETURN(packed_b_, context_.NewScratch(schedule_.packed_b));
    ABSL_ASSIGN_OR_RETURN(transposed_b_, context_.NewScratch(schedule_.transposed_b));
    ABSL_ASSIGN_OR_RETURN(partial_sums_, context_.NewScratch(schedule_.partial_sums));
    const ProductShape& most = tiling_.block;
    const int64_t row_tiles = schedule_.row_tiles;
    const int64_t column_tiles = schedule_.column_tiles;
    const auto run = [&](int64_t tile, int worker) {
      const int64_t column = tile % column_tiles * most.n;
      const int64_t row = (tile /= column_tiles) % row_tiles * most.m;
      const int64_t part = (tile /= row_tiles) % parts_;
      RunTile({tile / parts_ * most.batch, row, column, part * tiling_.part_depth}, worker);
    };
    ABSL_RETURN_IF_ERROR(context_.ForEachRange(schedule_.tiles, schedule_.tile_work,
                                               [&](int64_t begin, int64_t end, int worker) {
                                                 for (int64_t tile = begin; tile < end; ++tile)
                                                   run(tile, worker);
                                               }));
    if (parts_ == 1) return absl::OkStatus();
    return SumParts(context_, partial_sums_, parts_, p_.accumulate, p_.out);
  }

 private:
  // Where a block starts on each axis.
  using Corner = ProductShape;

  void RunTile(Corner at, int worker) const {
    const ProductShape& most = tiling_.block;
    std::byte* out = parts_ == 1 ? p_.out.bytes() : partial_sums_.get(at.k / tiling_.part_depth);
    Block block = {.dtype = dtype_,
                   .count = std::min(most.batch, shape_.batch - at.batch),
                   .m = std::min(most.m, shape_.m - at.m),
                   .n = std::min(most.n, shape_.n - at.n),
                   .c = out + ((at.batch * shape_.m + at.m) * shape_.n + at.n) * size_,
                   .c_stride = shape_.n,
                   .alpha = scaled_ ? alpha_.data() : nullptr,
                   .accumulate = p_.accumulate && parts_ == 1};
    const int64_t end = std::min(at.k + tiling_.part_depth, shape_.k);
    for (; at.k < end && !context_.cancelled(); at.k += most.k) {
      block.k = std::min(most.k, end - at.k);
      SetA(at, worker, block);
      SetB(at, worker, block);
      if (tiling_.kernel == Kernel::kPanels) MultiplyByPanels(block);
      if (tiling_.kernel == Kernel::kDots) MultiplyByDots(block);
      if (tiling_.kernel == Kernel::kBlas) MultiplyByBlas(block);
      block.accumulate = true;
    }
  }

  void SetA(const Corner& at, int worker, Block& block) const {
    // In a sum over the batch, k passes to the next matrix after each `stride` elements.
    const int64_t stride = p_.a.dim(2);
    const auto offset = [&](int64_t k) {
      return ((at.batch + k / stride) * shape_.m + at.m) * stride + k % stride;
    };
    if (!a_.converts() && at.k % stride + block.k <= stride) {
      block.a = a_.at(offset(at.k));
      block.a_stride = stride;
      return;
    }
    std::byte* packed = packed_a_.get(worker);
    for (int64_t done = 0; done < block.k;) {
      const int64_t length = std::min(block.k - done, stride - (at.k + done) % stride);
      a_.Read(offset(at.k + done), stride, block.count * block.m, length, packed + done * size_,
              block.k);
      done += length;
    }
    block.a = packed;
    block.a_stride = block.k;
  }

  void SetB(const Corner& at, int worker, Block& block) const {
    const int64_t offset = (at.batch * shape_.k + at.k) * shape_.n + at.n;
    block.b = b_.at(offset);
    block.b_stride = shape_.n;
    if (schedule_.packs_b) {
      b_.Read(offset, shape_.n, block.count * block.k, block.n, packed_b_.get(worker), block.n);
      block.b = packed_b_.get(worker);
      block.b_stride = block.n;
    }
    if (schedule_.transposes_b) {
      TransposeB(block, transposed_b_.get(worker));
      block.b = transposed_b_.get(worker);
      block.b_stride = block.k;
    }
  }

  const Context& context_;
  const primitive::Gemm& p_;
  const Schedule& schedule_;
  const DType dtype_;
  const int64_t size_;
  const ProductShape shape_;
  const Tiling tiling_;
  const int64_t parts_;
  const Source a_;
  const Source b_;
  ElementBits alpha_ = {};
  const bool scaled_;
  Scratch packed_a_;
  Scratch packed_b_;
  Scratch transposed_b_;
  Scratch partial_sums_;
};

primitive::Gemm Into(const Dense& out, const primitive::Gemm& p) {
  return {p.a, p.b, p.alpha, p.accumulate, out};
}

absl::Status MultiplyThenRound(const Context& context, const primitive::Gemm& p) {
  ABSL_ASSIGN_OR_RETURN(const Dense sums, context.NewTensor(DType::kFloat32, p.out.shape()));
  ABSL_RETURN_IF_ERROR(Run(context, Into(sums, p)));
  const CastLoop round = FindCastLoop(sums.dtype(), p.out.dtype());
  return context.ForEachRange(sums.size(), 1, [&](int64_t begin, int64_t end, int) {
    round(sums.data<float>() + begin, p.out.bytes() + begin * SizeOf(p.out.dtype()), end - begin);
  });
}

}  // namespace

int64_t ScratchBytes(const CpuOptions& options, const primitive::Gemm& p) {
  if (p.out.size() == 0 || p.a.size() == 0) return 0;
  if (IsHalf(p.out.dtype())) {
    const Dense sums(p.out.buffer(), DType::kFloat32, p.out.shape());
    return SaturatingAdd(TensorBytes(sums.dtype(), sums.shape()),
                         ScratchBytes(options, Into(sums, p)));
  }
  const Schedule schedule(options, p);
  return SaturatingSum({schedule.packed_a.bytes(), schedule.packed_b.bytes(),
                        schedule.transposed_b.bytes(), schedule.partial_sums.bytes()});
}

absl::Status Run(const Context& context, const primitive::Gemm& p) {
  if (p.out.size() == 0) return absl::OkStatus();
  if (p.a.size() > 0 && IsHalf(p.out.dtype())) return MultiplyThenRound(context, p);
  if (p.a.size() > 0) return Product(context, p, Schedule(context.options(), p)).Run();
  if (p.accumulate) return absl::OkStatus();
  return context.ForEachRange(p.out.size_bytes(), 1, [&](int64_t begin, int64_t end, int) {
    std::memset(p.out.bytes() + begin, 0, end - begin);
  });
}

}  // namespace tensord::cpu
