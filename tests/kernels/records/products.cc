#include <algorithm>
#include <cstdlib>

#include "tests/kernels/records/record.h"

namespace tensord::test {
namespace {

// A product in Einstein's notation: one letter for each axis of the factors and the result.
struct Equation {
  std::string_view a;
  std::string_view b;
  std::string_view out;
};

constexpr Equation kMm = {"ik", "kj", "ij"};
constexpr Equation kMv = {"ik", "k", "i"};
constexpr Equation kGer = {"i", "j", "ij"};
constexpr Equation kBmm = {"hik", "hkj", "hij"};
constexpr Equation kBmmSummed = {"hik", "hkj", "ij"};

// `all` has a number for each of the letters h to k.
Shape Pick(const Shape& all, std::string_view letters) {
  Shape picked;
  for (char letter : letters) picked.push_back(all[letter - 'h']);
  return picked;
}

Shape SizesOf(const Call& call, const Equation& e) {
  Shape sizes(4, 1);
  for (size_t i = 0; i < e.a.size(); ++i) sizes[e.a[i] - 'h'] = call.Get("a").shape[i];
  for (size_t i = 0; i < e.b.size(); ++i) sizes[e.b[i] - 'h'] = call.Get("b").shape[i];
  return sizes;
}

template <const Equation& kEquation>
Call SampleProduct(Sampler& s) {
  std::string letters(kEquation.a);
  for (char letter : kEquation.b) {
    if (letters.find(letter) == std::string::npos) letters += letter;
  }
  const Shape dims = s.Dims(static_cast<int>(letters.size()));
  Shape sizes(4, 1);
  for (size_t i = 0; i < letters.size(); ++i) sizes[letters[i] - 'h'] = dims[i];
  return {{"a", s.Dense(Pick(sizes, kEquation.a))},
          {"b", s.Dense(Pick(sizes, kEquation.b), s.other_dtype())}};
}

template <const Equation& kEquation>
Arrays Product(const Call& call) {
  const Array& a = call.Get("a");
  const Array& b = call.Get("b");
  const Shape sizes = SizesOf(call, kEquation);
  Array out = Array::Zeros(ResultType({&a, &b}), Pick(sizes, kEquation.out));
  ForEachPosition(sizes, [&](const Shape& at) {
    out[Pick(at, kEquation.out)] += a[Pick(at, kEquation.a)] * b[Pick(at, kEquation.b)];
  });
  return {out};
}

template <const Equation& kEquation>
Call SampleAddProduct(Sampler& s) {
  Call call = SampleProduct<kEquation>(s);
  Shape shape = Pick(SizesOf(call, kEquation), kEquation.out);
  if (s.OneIn(2)) {
    shape.erase(shape.begin(), shape.begin() + s.Below(std::ssize(shape) + 1));
    for (int64_t& size : shape) size = s.OneIn(3) ? 1 : size;
  }
  call.Set({"x", s.Dense(shape, s.OneIn(2) ? s.dtype() : s.other_dtype())});
  if (!s.OneIn(4)) call.Set({"beta", s.Factor()});
  if (!s.OneIn(4)) call.Set({"alpha", s.Factor()});
  return call;
}

template <const Equation& kEquation>
Arrays AddProduct(const Call& call) {
  const Array product = Product<kEquation>(call)[0];
  const Array& x = call.Get("x");
  const Array beta = Array::FromScalar(call.GetOr<Scalar>("beta", true));
  const Array alpha = Array::FromScalar(call.GetOr<Scalar>("alpha", true));
  const DType dtype = ResultType({&x, &call.Get("a"), &call.Get("b"), &beta, &alpha});
  return {Array::Generate(dtype, product.shape, [&](const Shape& at) {
    return (beta[at].is_zero() ? Number() : beta[at] * x[at]) + alpha[at] * product[at];
  })};
}

Call SampleMatmul(Sampler& s) {
  const Shape dims = s.Dims(4);
  Shape a = {dims[0], dims[1], dims[2]};
  Shape b = {dims[0], dims[2], dims[3]};
  if (s.OneIn(3)) (s.OneIn(2) ? a : b)[0] = 1;
  if (s.OneIn(4)) a.insert(a.begin(), {2, 1});
  if (s.OneIn(2)) a.erase(a.begin(), a.end() - s.OneOf({1, 2}));
  if (s.OneIn(2)) b = s.OneIn(2) ? Shape{dims[2]} : Shape{dims[2], dims[3]};
  return {{"a", s.Dense(a)}, {"b", s.Dense(b, s.other_dtype())}};
}

Arrays Matmul(const Call& call) {
  Array a = call.Get("a");
  Array b = call.Get("b");
  if (a.rank() == 1) a.shape.insert(a.shape.begin(), 1);
  if (b.rank() == 1) b.shape.push_back(1);
  Shape shape =
      BroadcastShape({{a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2}});
  shape.insert(shape.end(), {a.shape[a.rank() - 2], b.shape.back()});
  Array out = Array::Generate(ResultType({&a, &b}), shape, [&](const Shape& at) {
    Number sum;
    Shape in_a = at;
    Shape in_b = at;
    for (int64_t k = 0; k < a.shape.back(); ++k) {
      in_a.back() = in_b[at.size() - 2] = k;
      sum += a[in_a] * b[in_b];
    }
    return sum;
  });
  if (call.Get("a").rank() == 1) out.shape.erase(out.shape.end() - 2);
  if (call.Get("b").rank() == 1) out.shape.pop_back();
  return {out};
}

Call SampleCross(Sampler& s) {
  Shape a = s.Dims(s.Rank());
  Shape b = a;
  if (!a.empty() && s.OneIn(2)) (s.OneIn(2) ? a : b)[s.Below(std::ssize(a))] = 1;
  const int rank = static_cast<int>(a.size()) + 1;
  const int64_t axis = s.Below(rank);
  a.insert(a.begin() + axis, 3);
  b.insert(b.begin() + axis, 3);
  Call call = {{"a", s.Dense(a)}, {"b", s.Dense(b, s.other_dtype())}};
  if (axis != rank - 1 || s.OneIn(2)) call.Set({"axis", s.Spell(axis, rank)});
  return call;
}

Arrays Cross(const Call& call) {
  const Array& a = call.Get("a");
  const Array& b = call.Get("b");
  const int axis = a.Axis(call.GetOr<int64_t>("axis", -1));
  Shape shape = a.shape;
  for (int i = 0; i < a.rank(); ++i) shape[i] = a.shape[i] == 1 ? b.shape[i] : a.shape[i];
  return {Array::Generate(ResultType({&a, &b}), shape, [&](Shape next) {
    Shape last = next;
    next[axis] = (next[axis] + 1) % 3;
    last[axis] = (last[axis] + 2) % 3;
    return a[next] * b[last] - a[last] * b[next];
  })};
}

Call SampleDiag(Sampler& s) {
  const Shape shape = s.OneIn(2) ? s.Dims(2) : Shape{s.size() % 200};
  return {{"x", s.Dense(shape)}, {"diagonal", s.OneOf({0, 0, 1, -1, 2, -4, 32, -33})}};
}

Arrays Diag(const Call& call) {
  const Array& x = call.Get("x");
  const auto diagonal = call.Get<int64_t>("diagonal");
  if (x.rank() == 1) {
    const int64_t side = x.size() + std::abs(diagonal);
    return {Array::Generate(x.dtype, {side, side}, [&](const Shape& at) {
      return at[1] - at[0] == diagonal ? x.values[std::min(at[0], at[1])] : Number();
    })};
  }
  Array out = {x.dtype};
  ForEachPosition(x.shape, [&](const Shape& at) {
    if (at[1] - at[0] == diagonal) out.values.push_back(x[at]);
  });
  out.shape = {out.size()};
  return {out};
}

Call SampleNonzero(Sampler& s) {
  Array x = s.Dense(s.Dims(s.Rank()));
  const int64_t one_in = s.OneOf({1, 2, 50});
  for (Number& value : x.values) value = s.OneIn(one_in) ? value : Number();
  return {{"x", x}};
}

Arrays Nonzero(const Call& call) {
  const Array& x = call.Get("x");
  std::vector<int64_t> coordinates;
  int64_t count = 0;
  ForEachPosition(x.shape, [&](const Shape& at) {
    if (x[at].is_zero()) return;
    coordinates.insert(coordinates.end(), at.begin(), at.end());
    ++count;
  });
  return {Array::Integers({count, x.rank()}, coordinates)};
}

}  // namespace

std::vector<Record> ProductRecords() {
  return {{"Mm", SampleProduct<kMm>, Product<kMm>},
          {"Mv", SampleProduct<kMv>, Product<kMv>},
          {"Ger", SampleProduct<kGer>, Product<kGer>},
          {"Bmm", SampleProduct<kBmm>, Product<kBmm>},
          {"Addmm", SampleAddProduct<kMm>, AddProduct<kMm>},
          {"Addmv", SampleAddProduct<kMv>, AddProduct<kMv>},
          {"Addr", SampleAddProduct<kGer>, AddProduct<kGer>},
          {"Baddbmm", SampleAddProduct<kBmm>, AddProduct<kBmm>},
          {"Addbmm", SampleAddProduct<kBmmSummed>, AddProduct<kBmmSummed>},
          {"Matmul", SampleMatmul, Matmul},
          {"Cross", SampleCross, Cross},
          {"Diag", SampleDiag, Diag},
          {"Nonzero", SampleNonzero, Nonzero}};
}

}  // namespace tensord::test
