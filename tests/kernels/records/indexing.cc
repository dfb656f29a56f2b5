#include <algorithm>
#include <cmath>

#include "tests/kernels/records/record.h"

namespace tensord::test {
namespace {

Call SampleFlip(Sampler& s) {
  const int rank = s.Rank();
  Call call = {{"x", s.Dense(s.Dims(rank))}};
  if (!s.OneIn(4)) call.Set({"axes", s.Axes(rank)});
  return call;
}

Arrays Flip(const Call& call) {
  const Array& x = call.Get("x");
  const Shape axes = call.AxesOf(x);
  return {Array::Generate(x.dtype, x.shape, [&](Shape at) {
    for (int64_t axis : axes) at[axis] = x.shape[axis] - 1 - at[axis];
    return x[at];
  })};
}

Call SampleHistc(Sampler& s) {
  const Array x = s.Dense(s.Dims(s.Rank()));
  const auto finite = [](const Number& v) { return std::isfinite(v.z.real()); };
  const bool from_data = s.OneIn(2) && std::ranges::all_of(x.values, finite);
  const double scale = IsInteger(x.dtype) ? static_cast<double>(Greatest(x.dtype)) / 4 : 1;
  const double min = static_cast<double>(s.OneOf({-3, 0, 1})) * scale;
  const double width = from_data ? 0 : static_cast<double>(s.OneOf({7, 20, 30})) / 10 * scale;
  Call call = {{"x", x}, {"min", min}, {"max", min + width}};
  if (!s.OneIn(4)) call.Set({"bins", s.OneOf({1, 3, 7, 256, 5000})});
  return call;
}

Arrays Histc(const Call& call) {
  const Array& x = call.Get("x");
  const int64_t bins = call.GetOr<int64_t>("bins", 100);
  double min = call.Get<double>("min");
  double max = call.Get<double>("max");
  if (min == max && x.size() > 0) {
    min = std::min_element(x.values.begin(), x.values.end())->z.real();
    max = std::max_element(x.values.begin(), x.values.end())->z.real();
  }
  Array counts = Array::Zeros(DType::kInt64, {bins});
  if (min == max) {
    min -= 1;
    max += 1;
  }
  for (const Number& element : x.values) {
    const double v = element.z.real();
    if (!(v >= min && v <= max)) continue;
    // Past 2^53, widening by 1 leaves a point, whose values belong in the middle as others do.
    const double bin = min == max ? bins / 2.0 : (v - min) * bins / (max - min);
    counts.values[std::min(static_cast<int64_t>(bin), bins - 1)] += Number::Integer(1);
  }
  return {counts};
}

Call SampleBincount(Sampler& s) {
  Call call = {{"x", s.Indices({s.size()}, s.OneOf({1, 10, 300, 20000}))},
               {"minlength", s.OneOf({0, 0, 5, 400})}};
  if (s.OneIn(2)) return call;
  Array weights = s.Dense({s.size()});
  // Their sum is a float64, and has to be exact.
  for (Number& weight : weights.values) {
    if (IsInteger(weights.dtype))
      weight = Number::Integer(weight.integer() >> 40).As(weights.dtype);
    if (weights.dtype == DType::kUint64) weight = weight.As(DType::kUint32);
  }
  return call.Set({"weights", weights});
}

Arrays Bincount(const Call& call) {
  const Array& x = call.Get("x");
  const Array* weights = std::get_if<Array>(call.Find("weights"));
  int64_t length = call.Get<int64_t>("minlength");
  for (const Number& v : x.values) length = std::max(length, v.integer() + 1);
  Array counts = Array::Zeros(DType::kInt64, {length});
  if (weights != nullptr) {
    counts.dtype = weights->dtype == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64;
  }
  for (int64_t i = 0; i < x.size(); ++i) {
    counts.values[x.values[i].bits] += weights != nullptr ? weights->values[i] : Number::Integer(1);
  }
  return {counts};
}

Call SampleMeshgrid(Sampler& s) {
  Arrays tensors;
  for (int64_t size : s.Dims(s.Rank(1))) {
    const DType dtype = tensors.empty() ? s.dtype() : s.other_dtype();
    tensors.push_back(s.Dense(size == 1 && s.OneIn(2) ? Shape{} : Shape{size}, dtype));
  }
  return {{"tensors", tensors}, {"indexing", s.OneIn(2) ? "xy" : s.OneIn(2) ? "ij" : ""}};
}

Arrays Meshgrid(const Call& call) {
  const auto& tensors = call.Get<Arrays>("tensors");
  const bool swapped = call.Get<std::string>("indexing") == "xy" && tensors.size() > 1;
  const auto axis_of = [&](size_t i) { return swapped && i < 2 ? 1 - i : i; };
  Shape shape(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) shape[axis_of(i)] = tensors[i].size();
  Arrays grids;
  for (size_t i = 0; i < tensors.size(); ++i) {
    grids.push_back(Array::Generate(tensors[i].dtype, shape, [&](const Shape& at) {
      return tensors[i].values[at[axis_of(i)]];
    }));
  }
  return grids;
}

// The same shape, or half of the time one that is larger on some axes.
Shape AtLeast(Sampler& s, Shape shape) {
  if (!shape.empty() && s.OneIn(2)) shape[s.Below(std::ssize(shape))] += 1 + s.Below(2);
  return shape;
}

Call SampleGather(Sampler& s) {
  const int rank = s.Rank(1);
  const int64_t axis = s.Below(rank);
  const Shape index_shape = s.Dims(rank);
  Shape shape = AtLeast(s, index_shape);
  shape[axis] = s.OneOf({1, 3, shape[axis] / 2 + 1, shape[axis] + 2});
  Array index = s.Indices(index_shape, shape[axis]);
  // Whole rows or columns often share an index.
  if (const int64_t along = s.Below(int64_t{2} * rank); along < rank) {
    ForEachPosition(index_shape, [&](const Shape& at) {
      Shape first = at;
      first[along] = 0;
      index[at] = index[first];
    });
  }
  return {{"x", s.Dense(shape)}, {"axis", s.Spell(axis, rank)}, {"index", index}};
}

Call SampleScatter(Sampler& s) {
  Call call = SampleGather(s);
  if (!s.OneIn(4) || s.other_dtype() != s.dtype()) {
    return call.Set({"src", s.Dense(AtLeast(s, call.Get("index").shape))});
  }
  return call.Set({"src", Array::FromScalar(s.Factor())});
}

// The position in x that each position in the index addresses.
auto Addressing(const Call& call) {
  return
      [&index = call.Get("index"), axis = call.Get("x").Axis(call.Get<int64_t>("axis"))](Shape at) {
        at[axis] = index[at].integer();
        return at;
      };
}

Arrays Gather(const Call& call) {
  const Array& x = call.Get("x");
  const auto address = Addressing(call);
  return {Array::Generate(x.dtype, call.Get("index").shape,
                          [&](const Shape& at) { return x[address(at)]; })};
}

template <bool kAdd>
Arrays Scatter(const Call& call) {
  Array x = call.Get("x");
  const Array& src = call.Get("src");
  const auto address = Addressing(call);
  ForEachPosition(call.Get("index").shape, [&](const Shape& at) {
    Number& target = x[address(at)];
    target = kAdd ? target + src[at] : src[at];
  });
  return {x};
}

}  // namespace

std::vector<Record> IndexingRecords() {
  return {{"Flip", SampleFlip, Flip},
          {"Histc", SampleHistc, Histc},
          {"Bincount", SampleBincount, Bincount},
          {"Meshgrid", SampleMeshgrid, Meshgrid},
          {"Scatter", SampleScatter, Scatter<false>},
          {"ScatterAdd", SampleScatter, Scatter<true>},
          {"Gather", SampleGather, Gather}};
}

}  // namespace tensord::test
