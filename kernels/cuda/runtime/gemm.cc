#include "kernels/cuda/runtime/gemm.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/cuda/block_product.h"
#include "kernels/cuda/runtime/worker.h"

namespace tensord::cuda {
namespace {

using primitive::Map;
using Code = Map::Code;

// A program whose last instruction goes to `out`.
absl::Status RunMap(const Context& context, std::vector<Dense> inputs,
                    std::vector<Map::Instruction> instructions, const Dense& out) {
  const int last = static_cast<int>(instructions.size()) - 1;
  return RunPortable(context,
                     Map{out.shape(), std::move(inputs), std::move(instructions), {{out, last}}});
}

absl::Status Convert(const Context& context, const Dense& from, const Dense& to) {
  if (from.dtype() == to.dtype()) return RunPortable(context, primitive::Copy{from, to});
  return RunMap(context, {from},
                {{.code = Code::kLoad, .dtype = from.dtype(), .a = 0},
                 {.code = Code::kCast, .dtype = to.dtype(), .a = 0}},
                to);
}

// The shape of the product that computes a piece. A sum over the batch is one deep product.
ProductShape BlockShape(const primitive::Gemm& gemm, const ProductShape& piece) {
  return gemm.out.rank() == 2 ? ProductShape{1, piece.m, piece.n, piece.batch * piece.k} : piece;
}

int64_t PartialSumBytes(const primitive::Gemm& gemm, const GemmPieces& pieces) {
  if (!IsInteger(gemm.out.dtype())) return 0;
  return IntegerProductScratchBytes(BlockShape(gemm, pieces.most), gemm.out.dtype());
}

class Product {
 public:
  Product(const Context& context, const primitive::Gemm& gemm, const GemmLimits& limits)
      : context_(context),
        gemm_(gemm),
        sums_(gemm.out.rank() == 2),
        factors_(FactorType(gemm)),
        pieces_(CutGemm(gemm, limits)) {}

  absl::Status Run() {
    Workspace& workspace = context_.workspace;
    ABSL_ASSIGN_OR_RETURN(packed_a_, workspace.Allocate(pieces_.a_bytes));
    ABSL_ASSIGN_OR_RETURN(packed_b_, workspace.Allocate(pieces_.b_bytes));
    ABSL_ASSIGN_OR_RETURN(unfinished_, workspace.Allocate(pieces_.unfinished_bytes));
    ABSL_ASSIGN_OR_RETURN(partial_sums_, workspace.Allocate(PartialSumBytes(gemm_, pieces_)));
    const ProductShape whole = ProductShape::Of(gemm_.a, gemm_.b);
    const ProductShape& most = pieces_.most;
    for (int64_t matrix = 0; matrix < whole.batch; matrix += most.batch) {
      for (int64_t row = 0; row < whole.m; row += most.m) {
        for (int64_t column = 0; column < whole.n; column += most.n) {
          for (int64_t depth = 0; depth < whole.k; depth += most.k) {
            ABSL_RETURN_IF_ERROR(RunPiece({matrix, row, column, depth}));
          }
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  // Where a piece starts on each axis.
  using Corner = ProductShape;

  static Dense Cut(Dense matrices, const Shape& start, const Shape& most) {
    for (int axis = 0; axis < 3; ++axis) {
      matrices = matrices.Sliced(axis, start[axis],
                                 std::min(most[axis], matrices.dim(axis) - start[axis]));
    }
    return matrices;
  }

  absl::Status RunPiece(const Corner& at) {
    if (std::exchange(started_, true)) {
      ABSL_RETURN_IF_ERROR(NextPiece(context_));
    }
    const ProductShape& most = pieces_.most;
    Dense a = Cut(gemm_.a, {at.batch, at.m, at.k}, {most.batch, most.m, most.k});
    Dense b = Cut(gemm_.b, {at.batch, at.k, at.n}, {most.batch, most.k, most.n});
    const Dense out = Cut(sums_ ? gemm_.out.Unsqueezed(0) : gemm_.out,
                          {sums_ ? 0 : at.batch, at.m, at.n}, {most.batch, most.m, most.n});
    const bool joins = sums_ && most.batch > 1;
    ABSL_ASSIGN_OR_RETURN(a, Pack(joins ? a.Transposed(0, 1) : a, packed_a_));
    ABSL_ASSIGN_OR_RETURN(b, Pack(b, packed_b_));
    if (joins) {
      // The matrices of `a` now lie side by side, and those of `b` one below the other.
      const int64_t depth = b.dim(0) * b.dim(1);
      a = a.Reshaped({1, out.dim(1), depth});
      b = b.Restrided({1, depth, b.dim(2)}, b.strides());
    }
    const bool accumulate = gemm_.accumulate || at.k > 0 || (sums_ && at.batch > 0);
    const BlockProduct block = {a, b, BitsOf(gemm_.alpha, ComputeType(out.dtype())), accumulate,
                                out};
    return Multiply(block, /*ends_depth=*/at.k + most.k >= gemm_.a.dim(2));
  }

  // A contiguous copy in the dtype of the factors, if this one was given room for it.
  absl::StatusOr<Dense> Pack(const Dense& factor, const std::shared_ptr<Buffer>& room) const {
    if (room->size() == 0) return factor;
    Dense packed(room, factors_, factor.shape());
    ABSL_RETURN_IF_ERROR(Convert(context_, factor, packed));
    return packed;
  }

  absl::Status Multiply(const BlockProduct& block, bool ends_depth) const {
    if (IsInteger(factors_)) {
      return MultiplyIntegers(context_, block, BlockShape(gemm_, pieces_.most), *partial_sums_);
    }
    if (unfinished_->size() == 0) return MultiplyByBlas(block);
    if (!IsHalf(block.out.dtype())) return MultiplyThenScale(block);
    const Dense sums(unfinished_, DType::kFloat32, block.out.shape());
    ABSL_RETURN_IF_ERROR(MultiplyByBlas({block.a, block.b, block.alpha, block.accumulate, sums}));
    return ends_depth ? Convert(context_, sums, block.out) : absl::OkStatus();
  }

  absl::Status MultiplyByBlas(const BlockProduct& block) const {
    return context_.worker->blas().Multiply(block, context_.allow_tf32);
  }

  // Given an alpha of 0, cuBLAS would skip the factors, and their NaNs with them.
  absl::Status MultiplyThenScale(const BlockProduct& block) const {
    const DType dtype = block.out.dtype();
    const Dense unscaled(unfinished_, dtype, block.out.shape());
    ABSL_RETURN_IF_ERROR(MultiplyByBlas({block.a, block.b, BitsOf(true, dtype), false, unscaled}));
    std::vector<Dense> inputs = {unscaled};
    std::vector<Map::Instruction> program = {
        {.code = Code::kConstant, .dtype = dtype, .constant = block.alpha},
        {.code = Code::kLoad, .dtype = dtype, .a = 0},
        {Code::kApply, dtype, Formula::kMultiply, 0, 1}};
    if (block.accumulate) {
      inputs.push_back(block.out);
      program.push_back({.code = Code::kLoad, .dtype = dtype, .a = 1});
      program.push_back({Code::kApply, dtype, Formula::kAdd, 3, 2});
    }
    return RunMap(context_, std::move(inputs), std::move(program), block.out);
  }

  const Context& context_;
  const primitive::Gemm& gemm_;
  const bool sums_;
  const DType factors_;
  const GemmPieces pieces_;
  bool started_ = false;
  std::shared_ptr<Buffer> packed_a_;
  std::shared_ptr<Buffer> packed_b_;
  std::shared_ptr<Buffer> unfinished_;
  std::shared_ptr<Buffer> partial_sums_;
};

}  // namespace

absl::Status RunGemm(const Context& context, const primitive::Gemm& gemm,
                     const GemmLimits& limits) {
  if (gemm.out.size() == 0) return absl::OkStatus();
  if (gemm.a.size() > 0) return Product(context, gemm, limits).Run();
  if (gemm.accumulate) return absl::OkStatus();
  return RunMap(context, {}, {{Code::kConstant, gemm.out.dtype()}}, gemm.out);
}

int64_t GemmScratchBytes(const primitive::Gemm& gemm, const GemmLimits& limits) {
  if (gemm.out.size() == 0 || gemm.a.size() == 0) return 0;
  const GemmPieces pieces = CutGemm(gemm, limits);
  return Workspace::Padded(pieces.a_bytes) + Workspace::Padded(pieces.b_bytes) +
         Workspace::Padded(pieces.unfinished_bytes) +
         Workspace::Padded(PartialSumBytes(gemm, pieces));
}

}  // namespace tensord::cuda
