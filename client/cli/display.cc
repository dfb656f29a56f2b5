#include "client/cli/display.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/formats/entries.h"
#include "client/cli/formats/numbers.h"

namespace tensord::cli {
namespace {

constexpr int64_t kMostElements = 1000;
constexpr int64_t kEdgeItems = 3;
constexpr int64_t kEdgeEntries = 20;
constexpr size_t kLineWidth = 80;
constexpr int kMostDigits = 8;
// Stands for the indices that are left out.
constexpr int64_t kGap = -1;

// The fewest digits, up to kMostDigits, that tell `value` from its neighbours in `dtype`.
std::string ShortReal(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  double shortest = value;
  for (int digits = 1; digits <= kMostDigits; ++digits) {
    shortest = ParseReal(absl::StrFormat("%.*g", digits, value)).value_or(value);
    double element = 0;
    if (StoreScalar(shortest, dtype, &element) && LoadScalar(dtype, &element) == Scalar(value))
      break;
  }
  // Whole numbers are shown in full, as far as that is short.
  const bool is_whole = value == std::trunc(value) && std::abs(value) < 1e12;
  return is_whole ? absl::StrFormat("%.0f", value) : absl::StrFormat("%.*g", kMostDigits, shortest);
}

std::string ShortElement(const Dense& dense, int64_t index) {
  const Scalar value = ElementAt(dense, index);
  const DType real_type = RealType(dense.dtype());
  if (const auto* real = std::get_if<double>(&value)) return ShortReal(*real, real_type);
  const auto* complex = std::get_if<std::complex<double>>(&value);
  if (complex == nullptr) return FormatScalar(value);
  const std::string imag = ShortReal(complex->imag(), real_type);
  return absl::StrCat(ShortReal(complex->real(), real_type), imag[0] == '-' ? "" : "+", imag, "j");
}

// The indices to show along each axis. Once the inner axes have used up the room, the outer ones
// show their first index alone.
std::vector<std::vector<int64_t>> ShownIndices(const Dense& dense) {
  const bool elides = dense.size() > kMostElements;
  std::vector<std::vector<int64_t>> shown(dense.rank());
  int64_t elements = 1;
  for (int axis = dense.rank() - 1; axis >= 0; --axis) {
    const int64_t size = dense.dim(axis);
    const int64_t count = elides ? std::min(size, 2 * kEdgeItems) : size;
    std::vector<int64_t>& indices = shown[axis];
    if (elements * count > kMostElements) {
      indices = {0, kGap};
      continue;
    }
    elements *= count;
    for (int64_t i = 0; i < count; ++i) indices.push_back(i < kEdgeItems ? i : size - count + i);
    if (count < size) indices.insert(indices.begin() + kEdgeItems, kGap);
  }
  return shown;
}

class DenseLayout {
 public:
  explicit DenseLayout(const Dense& dense) : dense_(dense), shown_(ShownIndices(dense)) {
    // The first pass finds the width of the columns.
    Append(0, 0);
    text_.clear();
    Append(0, 0);
  }

  const std::string& text() const { return text_; }

 private:
  void Append(int axis, int64_t offset) {
    if (axis == dense_.rank()) {
      const std::string element = ShortElement(dense_, offset);
      width_ = std::max(width_, element.size());
      text_.append(width_ - element.size(), ' ').append(element);
      return;
    }
    text_ += '[';
    for (const int64_t& index : shown_[axis]) {
      if (&index != shown_[axis].data()) Separate(axis);
      if (index == kGap) {
        text_ += "...";
      } else {
        Append(axis + 1, offset + index * dense_.stride(axis));
      }
    }
    text_ += ']';
  }

  void Separate(int axis) {
    const int inner_axes = dense_.rank() - 1 - axis;
    const size_t column = text_.size() - (text_.rfind('\n') + 1);
    if (inner_axes == 0 && column + width_ + 1 + dense_.rank() <= kLineWidth) {
      text_ += ' ';
    } else {
      text_.append(std::clamp(inner_axes, 1, 2), '\n').append(axis + 1, ' ');
    }
  }

  const Dense& dense_;
  const std::vector<std::vector<int64_t>> shown_;
  size_t width_ = 0;
  std::string text_;
};

void DisplayEntries(const Sparse& sparse, Sink& sink) {
  std::vector<std::vector<std::string>> rows;
  ForEachEntry(sparse, [&](int64_t entry, std::span<const int64_t> at) {
    if (entry < kEdgeEntries || entry >= sparse.nnz() - kEdgeEntries) {
      rows.push_back(
          {absl::StrCat("(", absl::StrJoin(at, ", "), ")"), ShortElement(sparse.values(), entry)});
    } else if (entry == kEdgeEntries) {
      rows.push_back({"..."});
    }
  });
  DisplayTable(rows, sink);
}

}  // namespace

std::string Summary(const ResidentInfo& tensor) {
  std::string type = absl::StrCat(tensor.dtype, " ", FormatShape(tensor.shape));
  if (tensor.storage == Storage::kDense) return type;
  return absl::StrCat(StorageName(tensor.storage), " ", type, ", ", tensor.nnz,
                      tensor.nnz == 1 ? " entry" : " entries");
}

void Display(const Value& tensor, Sink& sink) {
  if (const Sparse* sparse = tensor.sparse()) {
    sink << Summary({.dtype = sparse->dtype(),
                     .shape = sparse->shape(),
                     .storage = StorageOf(*sparse),
                     .nnz = sparse->nnz()})
         << "\n";
    DisplayEntries(*sparse, sink);
    return;
  }
  const Dense& dense = *tensor.dense();
  sink << Summary({.dtype = dense.dtype(), .shape = dense.shape()}) << "\n"
       << (dense.size() == 0 ? "[]" : DenseLayout(dense).text()) << "\n";
}

void DisplayTable(const std::vector<std::vector<std::string>>& rows, Sink& sink) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      sink << row[i]
           << (i + 1 < row.size() ? std::string(widths[i] - row[i].size() + 2, ' ') : "\n");
    }
  }
}

std::string ShellQuoted(std::string_view word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::strchr("_-+./:=,@", c) != nullptr;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", R"('\'')"}}), "'");
}

}  // namespace tensord::cli
