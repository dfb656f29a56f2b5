#include <algorithm>

#include "tests/kernels/records/record.h"

namespace tensord::test {
namespace {

Layout ResultLayout(const Array& a, const Array& b) {
  return a.layout == b.layout ? a.layout : Layout::kCoo;
}

// These are valid for any op that takes one sparse tensor.
Call SampleOne(Sampler& s) { return {{"x", s.Sparse(s.SparseDims(s.SparseRank()))}}; }
Call SampleOneThatFits(Sampler& s) { return {{"x", s.Sparse(s.Dims(s.SparseRank()))}}; }

Call SamplePair(Sampler& s) {
  const Shape shape = s.SparseDims(s.SparseRank());
  return {{"a", s.Sparse(shape)}, {"b", s.Sparse(shape, s.other_dtype())}};
}

Array Union(const Call& call, Number (*combine)(const Number&, const Number&)) {
  const Array& a = call.Get("a");
  const Array& b = call.Get("b");
  EntryMap left = a.Entries();
  EntryMap right = b.Entries();
  for (const auto& entry : right) left.try_emplace(entry.first);
  for (auto& [at, value] : left) value = combine(value, right[at]);
  return Array::FromEntries(ResultType({&a, &b}), a.shape, ResultLayout(a, b), left);
}

Number Least(const Number& a, const Number& b) { return a.is_nan() || a < b ? a : b; }
Number Most(const Number& a, const Number& b) { return a.is_nan() || b < a ? a : b; }

Array Densified(const Array& x) {
  if (!x.sparse()) return x;
  Array dense = Array::Zeros(x.dtype, x.shape);
  for (const auto& [at, value] : x.Entries()) dense[at] = value;
  return dense;
}

Call SampleAdd(Sampler& s) {
  if (!s.OneIn(3)) return SamplePair(s).Set({"threshold", s.OneOf({0, 1, 5, 100}) / 2.0});
  const Shape shape = s.Dims(s.SparseRank());
  const bool dense_first = s.OneIn(2);
  return {{dense_first ? "b" : "a", s.Sparse(shape)},
          {dense_first ? "a" : "b", s.Dense(shape, s.other_dtype())},
          {"threshold", 0.0}};
}

Arrays Add(const Call& call) {
  if (!call.Get("a").sparse() || !call.Get("b").sparse()) {
    const Array a = Densified(call.Get("a"));
    const Array b = Densified(call.Get("b"));
    return {Array::Generate(ResultType({&a, &b}), a.shape,
                            [&](const Shape& at) { return a[at] + b[at]; })};
  }
  const Array sum = Union(call, [](const Number& a, const Number& b) { return a + b; });
  const auto threshold = call.Get<double>("threshold");
  EntryMap kept = sum.Entries();
  std::erase_if(kept, [&](const auto& entry) { return std::abs(entry.second.z) < threshold; });
  return {Array::FromEntries(sum.dtype, sum.shape, sum.layout, kept)};
}

Call SampleConcat(Sampler& s) {
  const int rank = std::max(s.SparseRank(), 1);
  const int64_t axis = s.Below(rank);
  const bool expand = s.OneIn(2);
  Shape shape = s.SparseDims(rank);
  Arrays tensors = {s.Sparse(shape)};
  for (int64_t more = s.OneOf({0, 1, 1, 2, 5}); more > 0; --more) {
    shape[axis] = s.Below(6);
    if (expand) shape[s.Below(rank)] = s.Below(6);
    tensors.push_back(s.Sparse(shape, s.other_dtype()));
  }
  return {{"tensors", tensors}, {"axis", s.Spell(axis, rank)}, {"expand_other_axes", expand}};
}

Arrays Concat(const Call& call) {
  const auto& tensors = call.Get<Arrays>("tensors");
  Array out = {tensors[0].dtype, Shape(tensors[0].rank(), 0), {}, tensors[0].layout};
  const int axis = out.Axis(call.Get<int64_t>("axis"));
  EntryMap entries;
  for (const Array& x : tensors) {
    for (const auto& [coordinate, value] : x.Entries()) {
      Shape at = coordinate;
      at[axis] += out.shape[axis];
      entries[at] = value;
    }
    for (int i = 0; i < x.rank(); ++i) {
      out.shape[i] = i == axis ? out.shape[i] + x.shape[i] : std::max(out.shape[i], x.shape[i]);
    }
    out.dtype = Promote(out.dtype, x.dtype);
    out.layout = ResultLayout(out, x);
  }
  return {Array::FromEntries(out.dtype, out.shape, out.layout, entries)};
}

Call SampleFillEmptyRows(Sampler& s) {
  Shape shape = s.SparseDims(2);
  shape[1] = std::max<int64_t>(shape[1], 1);
  return {{"x", s.Sparse(shape, s.other_dtype())}, {"default_value", s.Factor()}};
}

Arrays FillEmptyRows(const Call& call) {
  const Array& x = call.Get("x");
  Array empty = Array::Integers({x.shape[0]}, std::vector<int64_t>(x.shape[0], 1), DType::kBool);
  for (const Shape& at : x.coordinates) empty.values[at[0]] = Number();
  EntryMap entries = x.Entries();
  const Number fill = Number::Of(call.Get<Scalar>("default_value"));
  for (int64_t row = 0; row < x.shape[0]; ++row) {
    if (!empty.values[row].is_zero()) entries[{row, 0}] = fill;
  }
  return {Array::FromEntries(x.dtype, x.shape, x.layout, entries), empty};
}

Call SampleMerge(Sampler& s) {
  const Shape shape = s.SparseDims(std::max(s.SparseRank(), 1));
  const Array values = s.Sparse(shape, s.dtype(), /*may_repeat=*/false);
  const int64_t vocab_size = s.OneOf({1, 7, 1000, int64_t{1} << 40});
  // The same coordinates, but at times in another order and layout.
  Array ids = values;
  if (s.OneIn(2)) ids = Array::FromEntries({}, shape, Layout::kCoo, values.Entries());
  ids.dtype = s.index_dtype();
  ids.values = s.Indices({values.size()}, vocab_size).values;
  return {{"ids", ids}, {"values", values}, {"vocab_size", vocab_size}};
}

Arrays Merge(const Call& call) {
  const Array& values = call.Get("values");
  const EntryMap ids = call.Get("ids").Entries();
  EntryMap entries;
  for (const auto& [coordinate, value] : values.Entries()) {
    Shape at = coordinate;
    at.back() = ids.at(coordinate).integer();
    entries[at] += value;
  }
  Shape shape = values.shape;
  shape.back() = call.Get<int64_t>("vocab_size");
  return {Array::FromEntries(values.dtype, shape, ResultLayout(call.Get("ids"), values), entries)};
}

Call SampleReduceSum(Sampler& s) {
  if (s.OneIn(4)) return SampleOne(s).Set({"keep_dims", s.OneIn(2)});
  Call call = SampleOneThatFits(s);
  return call.Set({"axes", s.Axes(call.Get("x").rank())}).Set({"keep_dims", s.OneIn(2)});
}

Arrays ReduceSum(const Call& call) {
  const Array& x = call.Get("x");
  const Shape axes = call.AxesOf(x);
  Shape kept = x.shape;
  Shape dropped;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) > 0) {
      kept[axis] = 1;
    } else {
      dropped.push_back(x.shape[axis]);
    }
  }
  Array sum = Array::Zeros(x.dtype, kept);
  for (const auto& [at, value] : x.Entries()) sum[at] += value;
  if (!call.Get<bool>("keep_dims")) sum.shape = dropped;
  return {sum};
}

Arrays Reorder(const Call& call) {
  const Array& x = call.Get("x");
  std::multimap<Shape, Number> sorted;
  for (int64_t i = 0; i < x.size(); ++i) sorted.emplace(x.coordinates[i], x.values[i]);
  Array out = {x.dtype, x.shape, {}, x.layout};
  for (const auto& [at, value] : sorted) {
    out.coordinates.push_back(at);
    out.values.push_back(value);
  }
  return {out};
}

Call SampleResetShape(Sampler& s) {
  Call call = SampleOne(s);
  Shape shape = call.Get("x").shape;
  for (int64_t& size : shape) size += s.Below(3);
  if (s.OneIn(2)) call.Set({"shape", shape});
  return call;
}

Arrays ResetShape(const Call& call) {
  const Array& x = call.Get("x");
  Shape box(x.rank(), 0);
  for (const Shape& at : x.coordinates) {
    for (int axis = 0; axis < x.rank(); ++axis) box[axis] = std::max(box[axis], at[axis] + 1);
  }
  return {Array::FromEntries(x.dtype, call.GetOr("shape", box), x.layout, x.Entries())};
}

Call SampleMatmul(Sampler& s) {
  const Shape dims = s.Dims(3);
  const bool adjoint_a = s.OneIn(2);
  const bool adjoint_b = s.OneIn(2);
  return {{"a", s.Sparse({dims[adjoint_a ? 1 : 0], dims[adjoint_a ? 0 : 1]})},
          {"b", s.Dense({dims[adjoint_b ? 2 : 1], dims[adjoint_b ? 1 : 2]}, s.other_dtype())},
          {"adjoint_a", adjoint_a},
          {"adjoint_b", adjoint_b}};
}

Arrays Matmul(const Call& call) {
  const Array& a = call.Get("a");
  const Array& b = call.Get("b");
  const int a_turned = call.Get<bool>("adjoint_a") ? 1 : 0;
  const int b_turned = call.Get<bool>("adjoint_b") ? 1 : 0;
  const auto conjugate = [](const Number& v) { return Number{std::conj(v.z), v.bits}; };
  Array out = Array::Zeros(ResultType({&a, &b}), {a.shape[a_turned], b.shape[1 - b_turned]});
  for (const auto& [at, value] : a.Entries()) {
    const int64_t k = at[1 - a_turned];
    for (int64_t j = 0; j < out.shape[1]; ++j) {
      out[{at[a_turned], j}] += (a_turned == 1 ? conjugate(value) : value) *
                                (b_turned == 1 ? conjugate(b[{j, k}]) : b[{k, j}]);
    }
  }
  return {out};
}

Call SampleDenseOrSparse(Sampler& s) {
  return s.OneIn(3) ? Call{{"x", s.Dense(s.Dims(s.SparseRank()))}} : SampleOneThatFits(s);
}

Call SampleToSparse(Sampler& s) {
  Call call = SampleDenseOrSparse(s);
  const bool csr = call.Get("x").rank() == 2 && s.OneIn(2);
  return call.Set({"layout", csr ? "csr" : s.OneIn(2) ? "coo" : ""});
}

Arrays ToSparse(const Call& call) {
  const Array& x = call.Get("x");
  const auto& name = call.Get<std::string>("layout");
  const bool csr = name.empty() ? x.layout == Layout::kCsr : name == "csr";
  EntryMap entries;
  if (x.sparse()) {
    entries = x.Entries();
  } else {
    ForEachPosition(x.shape, [&](const Shape& at) {
      if (!x[at].is_zero()) entries.emplace_hint(entries.end(), at, x[at]);
    });
  }
  return {Array::FromEntries(x.dtype, x.shape, csr ? Layout::kCsr : Layout::kCoo, entries)};
}

}  // namespace

std::vector<Record> SparseRecords() {
  return {
      {"SparseMinimum", SamplePair, [](const Call& c) { return Arrays{Union(c, Least)}; }},
      {"SparseMaximum", SamplePair, [](const Call& c) { return Arrays{Union(c, Most)}; }},
      {"SparseAdd", SampleAdd, Add},
      {"SparseConcat", SampleConcat, Concat},
      {"SparseFillEmptyRows", SampleFillEmptyRows, FillEmptyRows},
      {"SparseMerge", SampleMerge, Merge},
      {"SparseReduceSum", SampleReduceSum, ReduceSum},
      {"SparseReorder", SampleOne, Reorder},
      {"SparseResetShape", SampleResetShape, ResetShape},
      {"SparseDenseMatmul", SampleMatmul, Matmul},
      {"ToDense", SampleDenseOrSparse, [](const Call& c) { return Arrays{Densified(c.Get("x"))}; }},
      {"ToSparse", SampleToSparse, ToSparse}};
}

}  // namespace tensord::test
