// Products of matrices and vectors, diagonals, and nonzero.

#include <algorithm>
#include <array>

#include "absl/status/status_macros.h"
#include "kernels/ops/row.h"
#include "kernels/ops/rules.h"
#include "kernels/ops/selection.h"
#include "kernels/ops/sparse_product.h"

namespace tensord {
namespace {

// Any of the products, as a batch of matrix products.
struct Factors {
  Dense a;      // [batch, m, k]
  Dense b;      // [batch, k, n]
  Shape shape;  // Of the op's result.
  bool sums_batch = false;
};

using Factorize = absl::StatusOr<Factors> (*)(const Dense& a, const Dense& b);

absl::Status CheckRanks(const Dense& a, int a_rank, const Dense& b, int b_rank) {
  ABSL_RETURN_IF_ERROR(CheckRank({"a", a.shape()}, a_rank));
  return CheckRank({"b", b.shape()}, b_rank);
}

absl::Status CheckInnerSize(const Dense& a, const Dense& b) {
  const int64_t columns = a.shape().back();
  const int64_t rows = b.dim(std::max(b.rank() - 2, 0));
  if (columns == rows) return absl::OkStatus();
  return Mismatch({"a", a.shape()}, {"b", b.shape()}, "a's columns (", columns, ") must equal b's ",
                  b.rank() == 1 ? "length" : "rows", " (", rows, ")");
}

absl::StatusOr<Factors> MatrixMatrix(const Dense& a, const Dense& b) {
  ABSL_RETURN_IF_ERROR(CheckRanks(a, 2, b, 2));
  ABSL_RETURN_IF_ERROR(CheckInnerSize(a, b));
  return Factors{a.Reshaped({1, a.dim(0), a.dim(1)}),
                 b.Reshaped({1, b.dim(0), b.dim(1)}),
                 {a.dim(0), b.dim(1)}};
}

absl::StatusOr<Factors> MatrixVector(const Dense& a, const Dense& b) {
  ABSL_RETURN_IF_ERROR(CheckRanks(a, 2, b, 1));
  ABSL_RETURN_IF_ERROR(CheckInnerSize(a, b));
  return Factors{a.Reshaped({1, a.dim(0), a.dim(1)}), b.Reshaped({1, b.dim(0), 1}), {a.dim(0)}};
}

absl::StatusOr<Factors> Outer(const Dense& a, const Dense& b) {
  ABSL_RETURN_IF_ERROR(CheckRanks(a, 1, b, 1));
  return Factors{a.Reshaped({1, a.dim(0), 1}), b.Reshaped({1, 1, b.dim(0)}), {a.dim(0), b.dim(0)}};
}

absl::StatusOr<Factors> Batched(const Dense& a, const Dense& b) {
  ABSL_RETURN_IF_ERROR(CheckRanks(a, 3, b, 3));
  if (a.dim(0) != b.dim(0)) {
    return Mismatch({"a", a.shape()}, {"b", b.shape()}, "the batch sizes must be equal");
  }
  ABSL_RETURN_IF_ERROR(CheckInnerSize(a, b));
  return Factors{a, b, {a.dim(0), a.dim(1), b.dim(2)}};
}

absl::StatusOr<Factors> BatchSum(const Dense& a, const Dense& b) {
  ABSL_RETURN_IF_ERROR(Batched(a, b).status());
  return Factors{a, b, {a.dim(1), b.dim(2)}, /*sums_batch=*/true};
}

// A sum over the batch is one deep product, once the matrices of `a` lie side by side. Back ends
// put them so a row at a time, which is slow for short rows.
Factors JoinShallow(Builder& b, const Factors& f) {
  constexpr int64_t kShallow = 8;
  if (!f.sums_batch || f.a.dim(2) >= kShallow || f.a.size() == 0) return f;
  const Dense joined = f.a.dim(1) == 1 ? f.a : b.Copy(f.a.Transposed(0, 1));
  const int64_t depth = f.a.dim(0) * f.a.dim(2);
  return {joined.Reshaped({1, f.a.dim(1), depth}), f.b.Reshaped({1, depth, f.b.dim(2)}), f.shape,
          /*sums_batch=*/true};
}

// alpha * product + addend, rounded to `dtype` once. `alpha` and `addend` have its compute type.
Dense Multiply(Builder& b, const Factors& f, DType dtype, const std::optional<Scalar>& alpha,
               const std::optional<Expr>& addend) {
  const DType compute = ComputeType(dtype);
  const Shape shape = f.sums_batch ? f.shape : Shape{f.a.dim(0), f.a.dim(1), f.b.dim(2)};
  if (f.a.dim(2) == 1 && !f.sums_batch) {
    // With nothing to sum, one elementwise pass does it all.
    Expr value = Expr(f.a).As(compute) * Expr(f.b).As(compute);
    if (alpha) value = Expr::Constant(*alpha, compute) * value;
    return b.Map(shape, (addend ? *addend + value : value).As(dtype)).Reshaped(f.shape);
  }
  const bool plain = !alpha && !f.sums_batch && f.a.dtype() == dtype && f.b.dtype() == dtype;
  const Dense out = addend ? b.Map(shape, *addend) : b.New(plain ? dtype : compute, shape);
  b.Add(primitive::Gemm{f.a, f.b, alpha.value_or(int64_t{1}), addend.has_value(), out});
  return b.Cast(out, dtype).Reshaped(f.shape);
}

template <Factorize kFactorize>
absl::StatusOr<Dense> Product(Builder& builder, const Dense& a, const Dense& b) {
  ABSL_ASSIGN_OR_RETURN(const Factors factors, kFactorize(a, b));
  return Multiply(builder, factors, Promote(a.dtype(), b.dtype()), {}, {});
}

template <Factorize kFactorize>
absl::StatusOr<Dense> AddProduct(Builder& builder, const Dense& x, const Dense& a, const Dense& b,
                                 const std::optional<Scalar>& beta,
                                 const std::optional<Scalar>& alpha) {
  ABSL_ASSIGN_OR_RETURN(const Factors factors, kFactorize(a, b));
  if (!BroadcastsTo(x.shape(), factors.shape)) {
    return Mismatch({"x", x.shape()}, {"the product", factors.shape},
                    "x must broadcast to the product's shape");
  }
  DType dtype = Promote(x.dtype(), Promote(a.dtype(), b.dtype()));
  if (beta) dtype = Promote(dtype, *beta);
  if (alpha) dtype = Promote(dtype, *alpha);
  const DType compute = ComputeType(dtype);
  ABSL_RETURN_IF_ERROR(ScalarAs("alpha", alpha.value_or(true), compute).status());

  // A vector result is a matrix of one column.
  const bool is_column = factors.shape.size() == 1 && x.rank() == 1;
  std::optional<Expr> addend = Expr(is_column ? x.Unsqueezed(1) : x).As(compute);
  if (beta && ToComplex(*beta) == 0.0) {
    addend.reset();
  } else if (beta && ToComplex(*beta) != 1.0) {
    ABSL_ASSIGN_OR_RETURN(const Expr scale, ScalarAs("beta", *beta, compute));
    addend = scale * *addend;
  }
  const bool scaled = alpha && ToComplex(*alpha) != 1.0;
  return Multiply(builder, JoinShallow(builder, factors), dtype, scaled ? alpha : std::nullopt,
                  addend);
}

// Its batch axes as one, after broadcasting them to `batch`.
Dense AsBatch(Builder& b, const Dense& x, const Shape& batch) {
  Shape shape = batch;
  shape.insert(shape.end(), x.shape().end() - 2, x.shape().end());
  const Dense whole = ElementCount(shape) == x.size() ? x : b.Copy(x.BroadcastTo(shape));
  return whole.Reshaped({ElementCount(batch), shape[batch.size()], shape.back()});
}

absl::StatusOr<Dense> DenseMatmul(Builder& builder, const Dense& a, const Dense& b) {
  const Shaped named_a = {"a", a.shape()};
  const Shaped named_b = {"b", b.shape()};
  if (a.rank() == 0 || b.rank() == 0) return Mismatch(named_a, named_b, "both need an axis");
  ABSL_RETURN_IF_ERROR(CheckInnerSize(a, b));
  const Dense left = a.rank() == 1 ? a.Reshaped({1, a.dim(0)}) : a;
  const Dense right = b.rank() == 1 ? b.Reshaped({b.dim(0), 1}) : b;
  const Shape left_batch(left.shape().begin(), left.shape().end() - 2);
  const Shape right_batch(right.shape().begin(), right.shape().end() - 2);
  Shape batch = left_batch;
  StretchToCover(right_batch, batch);
  if (!BroadcastsTo(right_batch, batch)) {
    return Mismatch(named_a, named_b, "before the last two axes, the sizes must be equal or 1");
  }
  Factors factors = {.shape = batch};
  const int64_t rows = left.dim(left.rank() - 2);
  if (a.rank() > 1) factors.shape.push_back(rows);
  if (b.rank() > 1) factors.shape.push_back(b.shape().back());
  const DType dtype = Promote(a.dtype(), b.dtype());
  if (a.size() == 0 || b.size() == 0) return builder.Zeros(dtype, factors.shape);
  // One matrix on the right serves all the rows of `a` as one product.
  const bool shared = ElementCount(right_batch) == 1;
  factors.a = shared ? left.Reshaped({1, a.size() / a.shape().back(), a.shape().back()})
                     : AsBatch(builder, left, batch);
  factors.b = AsBatch(builder, right, shared ? right_batch : batch);
  ABSL_RETURN_IF_ERROR(builder.status());
  return Multiply(builder, factors, dtype, {}, {});
}

absl::StatusOr<Dense> Matmul(Builder& builder, const Tensor& a, const Dense& b) {
  if (const auto* dense = std::get_if<Dense>(&a)) return DenseMatmul(builder, *dense, b);
  const bool by_vector = b.rank() == 1;
  ABSL_ASSIGN_OR_RETURN(const Dense product,
                        SparseDenseMatmul(builder, std::get<Sparse>(a),
                                          by_vector ? b.Reshaped({b.dim(0), 1}) : b, false, false));
  return by_vector ? product.Flattened() : product;
}

std::optional<Merging::Offer> OfferMv(std::span<const Argument> arguments) {
  const Dense a = DenseIn(arguments[0]);
  if (a.rank() != 2 || DenseIn(arguments[1]).rank() != 1) return std::nullopt;
  // The results of one pass stay smaller than the matrix.
  const int64_t capacity = std::min<int64_t>(a.dim(1) / 4, 64);
  if (capacity < 4) return std::nullopt;
  return Merging::Offer{static_cast<int64_t>(DenseIn(arguments[1]).dtype()), 1, capacity};
}

// The vectors become the columns of one matrix.
absl::StatusOr<std::vector<Tensor>> MvTogether(const Op& /*op*/, Builder& builder,
                                               std::span<const Argument> arguments) {
  const Dense a = DenseIn(arguments[0]);
  const int64_t count = std::ssize(arguments) / 2;
  const Dense columns = builder.New(DenseIn(arguments[1]).dtype(), {a.dim(1), count});
  for (int64_t i = 0; i < count; ++i) {
    builder.Add(primitive::Copy{DenseIn(arguments[2 * i + 1]), columns.Selected(1, i)});
  }
  ABSL_ASSIGN_OR_RETURN(const Dense products, Product<MatrixMatrix>(builder, a, columns));
  // One pass deals them out, where a copy for each would read all their cache lines again.
  std::vector<Dense> outs;
  std::vector<Expr> values;
  for (int64_t i = 0; i < count; ++i) {
    outs.push_back(builder.New(products.dtype(), {a.dim(0)}));
    values.emplace_back(products.Selected(1, i));
  }
  builder.Add(Expr::Compile(outs, values));
  return std::vector<Tensor>(outs.begin(), outs.end());
}

absl::StatusOr<Dense> Cross(Builder& builder, const Dense& a, const Dense& b,
                            std::optional<int64_t> listed_axis) {
  const Shaped named_a = {"a", a.shape()};
  const Shaped named_b = {"b", b.shape()};
  if (a.rank() != b.rank()) return Mismatch(named_a, named_b, "the ranks must be equal");
  ABSL_ASSIGN_OR_RETURN(const int axis, ResolveAxis(listed_axis.value_or(-1), a.rank()));
  if (a.dim(axis) != 3 || b.dim(axis) != 3) {
    return Mismatch(named_a, named_b, "axis ", axis, " must have size 3 in both");
  }
  Shape shape = a.shape();
  StretchToCover(b.shape(), shape);
  if (!BroadcastsTo(b.shape(), shape)) {
    return Mismatch(named_a, named_b, "on each axis the sizes must be equal, or one must be 1");
  }
  const DType dtype = Promote(a.dtype(), b.dtype());
  const auto components = [&](const Dense& x) {
    const auto at = [&](int i) { return Expr(x.Selected(axis, i)).As(ComputeType(dtype)); };
    return std::array{at(0), at(1), at(2)};
  };
  const auto u = components(a);
  const auto v = components(b);
  const auto minor = [&](int i, int j) { return (u[i] * v[j] - u[j] * v[i]).As(dtype); };
  Dense out = builder.New(dtype, shape);
  builder.Add(
      Expr::Compile(std::array{out.Selected(axis, 0), out.Selected(axis, 1), out.Selected(axis, 2)},
                    std::array{minor(1, 2), minor(2, 0), minor(0, 1)}));
  return out;
}

// The size of `offset`, which may be the one int64 whose negation overflows.
int64_t Distance(int64_t offset) { return offset >= 0 ? offset : SaturatingAdd(-(offset + 1), 1); }

Dense DiagonalOf(const Dense& matrix, int64_t diagonal) {
  const int shifted = diagonal > 0 ? 1 : 0;
  const int64_t length =
      std::min(matrix.dim(shifted) - Distance(diagonal), matrix.dim(1 - shifted));
  if (length <= 0) return matrix.Restrided({0}, {1});
  return matrix.Restrided({length}, {matrix.stride(0) + matrix.stride(1)},
                          Distance(diagonal) * matrix.stride(shifted));
}

absl::StatusOr<Dense> Diag(Builder& b, const Dense& x, int64_t diagonal) {
  if (x.rank() == 2) return b.Copy(DiagonalOf(x, diagonal));
  if (x.rank() != 1) {
    return Error(Reason::kShapeMismatch, Shaped{"x", x.shape()}, "; it must have rank 1 or 2");
  }
  const int64_t side = SaturatingAdd(x.size(), Distance(diagonal));
  Dense out = b.Zeros(x.dtype(), {side, side});
  b.Add(primitive::Copy{x, DiagonalOf(out, diagonal)});
  return out;
}

}  // namespace

std::vector<Op> ProductOps() {
  static const auto* const kMvMerging = new Merging{{0}, OfferMv, MvTogether};
  const std::vector<Parameter> factors = {"a", "b"};
  const std::vector<Parameter> terms = {"x", "a", "b", "beta", "alpha"};
  return {
      Row<Product<MatrixMatrix>>("Mm", factors, kNumbers, make::Axes<"mk,kn->mn">),
      Row<Product<MatrixVector>>("Mv", factors, kNumbers, make::Axes<"mk,k->m">, kMvMerging),
      Row<Product<Outer>>("Ger", factors, kNumbers, make::Axes<"m,n->mn">),
      Row<Product<Batched>>("Bmm", factors, kNumbers, make::Axes<"bmk,bkn->bmn">),
      Row<AddProduct<MatrixMatrix>>("Addmm", terms, kNumbers, make::Axes<"mn,mk,kn">),
      Row<AddProduct<MatrixVector>>("Addmv", terms, kNumbers, make::Axes<"m,mk,k">),
      Row<AddProduct<Outer>>("Addr", terms, kNumbers, make::Axes<"mn,m,n">),
      Row<AddProduct<Batched>>("Baddbmm", terms, kNumbers, make::Axes<"bmn,bmk,bkn">),
      Row<AddProduct<BatchSum>>("Addbmm", terms, kNumbers, make::Axes<"mn,bmk,bkn">),
      Row<Cross>("Cross", {"a", "b", "axis"}, kNumbers, make::Triples),
      Row<Diag>("Diag", {"x", "diagonal"}, kAnyDType, make::Axes<"n->nn">),
      Row<Matmul>("Matmul", factors, kNumbers, make::Axes<"mk,kn->mn">, kMvMerging),
      Row<Nonzero>("Nonzero", {"x"}, kAnyDType, make::Mask),
  };
}

}  // namespace tensord
