#include "kernels/ops/builder.h"

#include <algorithm>
#include <utility>

#include "kernels/core/error.h"

namespace tensord {
namespace {

bool Writes(const Primitive& step, const Buffer* buffer) {
  if (const auto* scatter = std::get_if<primitive::Scatter>(&step)) {
    return scatter->out.buffer().get() == buffer;
  }
  const auto* map = std::get_if<primitive::Map>(&step);
  return map != nullptr && map->outputs.front().tensor.buffer().get() == buffer;
}

}  // namespace

Dense Builder::New(DType dtype, Shape shape) {
  if (!IsAddressable(dtype, shape)) {
    status_.Update(Error(Reason::kTooLarge, "needs a ", dtype, " tensor of shape ",
                         FormatShape(shape), ", which can never fit in memory"));
    // With strides of 0 the lowering can go on making views, and none of them overflows.
    Shape strides(shape.size(), 0);
    return Dense(std::make_shared<Buffer>(0), dtype, {})
        .Restrided(std::move(shape), std::move(strides));
  }
  if (next_buffer_ == plan_.buffers.size()) {
    plan_.buffers.push_back(std::make_shared<Buffer>(ElementCount(shape) * SizeOf(dtype)));
  }
  return {plan_.buffers[next_buffer_++], dtype, std::move(shape)};
}

void Builder::Add(Primitive step) {
  if (replaying()) return;
  Buffer* overwritten = Writes(step, plan_.overwritable) ? plan_.overwritable : nullptr;
  plan_.steps.emplace_back(std::move(step), overwritten, next_buffer_);
}

absl::StatusOr<std::span<const int64_t>> Builder::Measure(const Dense& x) {
  if (replaying()) return plan_.measurements[next_measurement_++];
  plan_.awaited = x;
  // Without a message a status allocates nothing.
  return absl::Status(absl::StatusCode::kUnavailable, "");
}

void Builder::MapInto(const Dense& out, const Expr& value) {
  if (!replaying()) Add(Expr::Compile({&out, 1}, {&value, 1}));
}

Dense Builder::Map(Shape shape, const Expr& value) {
  Dense out = New(value.dtype(), std::move(shape));
  MapInto(out, value);
  return out;
}

Dense Builder::Zeros(DType dtype, Shape shape) {
  return Map(std::move(shape), Expr::Constant(false, dtype));
}

Dense Builder::Copy(const Dense& x) {
  Dense out = New(x.dtype(), x.shape());
  Add(primitive::Copy{x, out});
  return out;
}

Dense Builder::Cast(const Dense& x, DType dtype) {
  return x.dtype() == dtype ? x : Map(x.shape(), Expr(x).As(dtype));
}

std::optional<Sparse> Builder::CachedCanonical(const Sparse& x) {
  if (next_cache_lookup_ == plan_.cache_lookups.size()) {
    plan_.cache_lookups.push_back(x.cached_canonical());
  }
  return plan_.cache_lookups[next_cache_lookup_++];
}

void Builder::CacheCanonical(const Sparse& x, const Sparse& canonical) {
  if (!replaying()) plan_.canonical_forms.emplace_back(x, canonical);
}

}  // namespace tensord
