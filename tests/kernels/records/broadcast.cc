#include "tests/kernels/records/record.h"

namespace tensord::test {
namespace {

Shape Pick(const Shape& from, const Shape& axes) {
  Shape picked;
  for (int64_t axis : axes) picked.push_back(from[axis]);
  return picked;
}

// The shape of `x`, with size 1 off `axes`.
Shape Kept(const Array& x, const Shape& axes) {
  Shape shape(x.rank(), 1);
  for (int64_t axis : axes) shape[axis] = x.shape[axis];
  return shape;
}

Call Sample(Sampler& s) {
  const Array x = s.Dense(s.Dims(s.Rank()));
  Call call = {{"x", x}};
  if (!s.OneIn(4)) call.Set({"axes", s.Axes(x.rank())});
  if (s.OneIn(6)) return call.Set({"y", Array::FromScalar(s.Factor())});
  const Shape axes = call.AxesOf(x);
  Shape shape = s.OneIn(3) ? Kept(x, axes) : Pick(x.shape, axes);
  if (axes.size() == 1 && shape.size() == 1 && s.OneIn(2))
    shape.insert(shape.begin() + s.Below(2), 1);
  return call.Set({"y", s.Dense(shape, s.other_dtype())});
}

// Libraries disagree about dividing by a complex zero.
Call SampleDivision(Sampler& s) {
  Call call = Sample(s);
  if (!IsComplex(s.dtype()) && !IsComplex(s.other_dtype())) return call;
  for (const char* name : {"x", "y"}) {
    Array array = call.Get(name);
    for (Number& value : array.values) value = value.is_zero() ? Number::Integer(1) : value;
    call.Set({name, array});
  }
  return call;
}

using Formula = Number (*)(const Number& x, const Number& y);

Arrays Apply(const Call& call, Formula formula, bool divides = false) {
  const Array& x = call.Get("x");
  const Array& y = call.Get("y");
  const Shape axes = call.AxesOf(x);
  DType dtype = ResultType({&x, &y});
  if (divides && KindOf(dtype) <= Kind::kInteger) dtype = DType::kFloat64;
  const bool by_axes = y.shape == Pick(x.shape, axes);
  const bool in_place = y.layout == Layout::kScalar || y.shape == Kept(x, axes);
  return {Array::Generate(dtype, x.shape, [&](const Shape& at) {
    return formula(x[at], by_axes ? y[Pick(at, axes)] : in_place ? y[at] : y.values[at[axes[0]]]);
  })};
}

Number Add(const Number& x, const Number& y) { return x + y; }
Number Sub(const Number& x, const Number& y) { return x - y; }
Number Mul(const Number& x, const Number& y) { return x * y; }
Number Div(const Number& x, const Number& y) { return x / y; }
Number Rsub(const Number& x, const Number& y) { return y - x; }
Number Rdiv(const Number& x, const Number& y) { return y / x; }
Number Copy(const Number&, const Number& y) { return y; }

}  // namespace

std::vector<Record> BroadcastRecords() {
  return {
      {"BroadcastAdd", Sample, [](const Call& c) { return Apply(c, Add); }},
      {"BroadcastSub", Sample, [](const Call& c) { return Apply(c, Sub); }},
      {"BroadcastMul", Sample, [](const Call& c) { return Apply(c, Mul); }},
      {"BroadcastDiv", SampleDivision, [](const Call& c) { return Apply(c, Div, true); }, {4}},
      {"BroadcastRsub", Sample, [](const Call& c) { return Apply(c, Rsub); }},
      {"BroadcastRdiv", SampleDivision, [](const Call& c) { return Apply(c, Rdiv, true); }, {4}},
      {"BroadcastCopy", Sample, [](const Call& c) { return Apply(c, Copy); }}};
}

}  // namespace tensord::test
