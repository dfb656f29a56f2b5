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

}  // namespace

absl::StatusOr<Dense> CollapseRows(const Context& context, const Dense& index, int indexed_axis) {
  const int last = index.rank() - 1;
  const int64_t width = index.dim(last);
  if (indexed_axis == last || width < 4 || index.size() < 1024 || !index.contiguous()) return index;
  const auto known = std::dynamic_pointer_cast<const Collapsed>(index.buffer()->memo());
  if (known != nullptr && known->source == index.bytes() && known->view.shape() == index.shape() &&
      known->view.dtype() == index.dtype()) {
    return known->view;
  }

  const int64_t rows = index.size() / width;
  const int64_t size = SizeOf(index.dtype());
  const auto is_constant = [&](int64_t row) {
    const std::byte* first = index.bytes() + row * width * size;
    return std::memcmp(first, first + size, (width - 1) * size) == 0;
  };
  if (!is_constant(0) || !is_constant(rows / 2)) return index;
  Shape shape = index.shape();
  shape[last] = 1;
  ABSL_ASSIGN_OR_RETURN(const Dense column, context.NewTensor(index.dtype(), shape));
  std::atomic<bool> varies = false;
  ABSL_RETURN_IF_ERROR(context.ForEachRange(rows, width, [&](int64_t begin, int64_t end, int) {
    for (int64_t row = begin; row < end && !varies.load(std::memory_order_relaxed); ++row) {
      if (!is_constant(row)) varies = true;
      std::memcpy(column.bytes() + row * size, index.bytes() + row * width * size, size);
    }
  }));
  if (varies) return index;
  Dense view = column.BroadcastTo(index.shape());
  index.buffer()->set_memo(std::make_shared<Collapsed>(index.bytes(), view));
  return view;
}

}  // namespace tensord::cpu
