#include "kernels/cpu/row_index.h"

#include <atomic>
#include <cstring>
#include <memory>

#include "absl/status/status_macros.h"

namespace tensord::cpu {
namespace {

struct Collapsed final : Buffer::Memo {
  Collapsed(const std::byte* source, Dense view) : source(source), view(std::move(view)) {}

  const std::byte* source;
  Dense view;
};

// May be false once the call is cancelled.
bool IsConstant(const Context& context, const std::byte* row, int64_t width, int64_t size) {
  int64_t left = (width - 1) * size;
  for (; left > kStretchBytes; left -= kStretchBytes, row += kStretchBytes) {
    if (context.cancelled() || std::memcmp(row, row + size, kStretchBytes) != 0) return false;
  }
  return std::memcmp(row, row + size, left) == 0;
}

}  // namespace

std::optional<Dense> CollapsedView(const Dense& index, int indexed_axis) {
  const int last = index.rank() - 1;
  if (indexed_axis == last || index.dim(last) < 2 || index.size() < 1024 || !index.contiguous()) {
    return std::nullopt;
  }
  return index.Sliced(last, 0, 1).BroadcastTo(index.shape());
}

absl::StatusOr<Dense> CollapseRows(const Context& context, const Dense& index, int indexed_axis) {
  const std::optional<Dense> in_place = CollapsedView(index, indexed_axis);
  if (!in_place) return index;
  const auto known = std::dynamic_pointer_cast<const Collapsed>(index.buffer()->memo());
  if (known != nullptr && known->source == index.bytes() && known->view.shape() == index.shape() &&
      known->view.dtype() == index.dtype()) {
    return known->view;
  }

  const int64_t width = index.shape().back();
  const int64_t rows = index.size() / width;
  const int64_t size = SizeOf(index.dtype());
  const auto is_constant = [&](int64_t row) {
    return IsConstant(context, index.bytes() + row * width * size, width, size);
  };
  if (!is_constant(0) || !is_constant(rows / 2)) return index;
  Shape shape = index.shape();
  shape.back() = 1;
  const absl::StatusOr<Dense> column = Dense::Allocate(context.pool(), index.dtype(), shape);
  std::byte* const copy = column.ok() ? column->bytes() : nullptr;
  std::atomic<bool> varies = false;
  ABSL_RETURN_IF_ERROR(context.ForEachRange(rows, width, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end && !varies.load(std::memory_order_relaxed); ++row) {
      if (!is_constant(row)) varies = true;
      if (copy != nullptr) std::memcpy(copy + row * size, index.bytes() + row * width * size, size);
    }
  }));
  if (varies) return index;
  // Still collapsed, or a lack of memory would change the order in which floats are added.
  if (!column.ok()) return *in_place;
  Dense view = column->BroadcastTo(index.shape());
  index.buffer()->set_memo(std::make_shared<Collapsed>(index.bytes(), view));
  return view;
}

}  // namespace tensord::cpu
