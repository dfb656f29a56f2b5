#include "client/cli/formats/matrix_market.h"

#include <algorithm>
#include <array>
#include <complex>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "client/cli/errors.h"
#include "client/cli/formats/entries.h"
#include "client/cli/formats/numbers.h"

namespace tensord::cli {
namespace {

enum class Symmetry : uint8_t { kGeneral, kSymmetric, kSkew, kHermitian };
constexpr std::array<std::string_view, 4> kSymmetries = {"general", "symmetric", "skew-symmetric",
                                                         "hermitian"};

struct Field {
  std::string_view name;
  DType dtype;
  // The numbers that make one value.
  size_t words;
};

// "double" and "unsigned-integer" are extensions that SciPy reads and writes.
constexpr auto kFields = std::to_array<Field>({{"real", DType::kFloat64, 1},
                                               {"double", DType::kFloat64, 1},
                                               {"integer", DType::kInt64, 1},
                                               {"unsigned-integer", DType::kUint64, 1},
                                               {"complex", DType::kComplex128, 2},
                                               {"pattern", DType::kFloat64, 0}});

struct Header {
  bool is_sparse = false;
  Field field = kFields[0];
  Symmetry symmetry = Symmetry::kGeneral;
  int64_t rows = 0;
  int64_t columns = 0;
  // Those in the file.
  int64_t entries = 0;
};

// Splits text into lines of words. Lines may end in LF, CRLF or CR.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  // Moves to the next line that is not blank. Returns false at the end.
  bool Next() {
    count_ = 0;
    while (count_ == 0 && !rest_.empty()) SplitLine();
    return count_ > 0;
  }

  // Skips comments too.
  bool NextData() {
    while (Next()) {
      if (words_[0].front() != '%') return true;
    }
    return false;
  }

  size_t count() const { return count_; }
  std::string_view operator[](size_t index) const { return words_[index]; }
  int64_t bytes_left() const { return std::ssize(rest_); }

  template <typename... Parts>
  absl::Status Error(const Parts&... parts) const {
    return Invalid("line ", number_, ": ", parts...);
  }

 private:
  static bool IsBlank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

  void SplitLine() {
    const char* at = rest_.data();
    const char* const end = at + rest_.size();
    while (at != end && *at != '\n' && *at != '\r') {
      const char* const start = at;
      while (at != end && !IsBlank(*at)) ++at;
      if (at == start) {
        ++at;
      } else if (count_++ < words_.size()) {
        words_[count_ - 1] = {start, at};
      }
    }
    rest_ = {at, end};
    if (!rest_.empty()) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
    ++number_;
  }

  std::string_view rest_;
  std::array<std::string_view, 5> words_;
  size_t count_ = 0;
  int64_t number_ = 0;
};

absl::Status ReadBanner(Lines& lines, Header& header) {
  if (!lines.Next() || lines.count() != 5 || !absl::EndsWithIgnoreCase(lines[0], "%MatrixMarket") ||
      !absl::EqualsIgnoreCase(lines[1], "matrix")) {
    return lines.Error("expected \"%%MatrixMarket matrix FORMAT FIELD SYMMETRY\"");
  }
  header.is_sparse = absl::EqualsIgnoreCase(lines[2], "coordinate");
  if (!header.is_sparse && !absl::EqualsIgnoreCase(lines[2], "array")) {
    return lines.Error("the format ", Quoted(lines[2]), " is neither coordinate nor array");
  }
  const auto* field = std::ranges::find(kFields, absl::AsciiStrToLower(lines[3]), &Field::name);
  if (field == kFields.end()) {
    return lines.Error("the field ", Quoted(lines[3]), " is not real, integer, complex or pattern");
  }
  const auto* symmetry = std::ranges::find(kSymmetries, absl::AsciiStrToLower(lines[4]));
  if (symmetry == kSymmetries.end()) {
    return lines.Error("the symmetry ", Quoted(lines[4]), " is not one of ",
                       absl::StrJoin(kSymmetries, ", "));
  }
  header.field = *field;
  header.symmetry = static_cast<Symmetry>(symmetry - kSymmetries.begin());
  if (!header.is_sparse && field->words == 0) return lines.Error("an array cannot be a pattern");
  return absl::OkStatus();
}

size_t WordsPerEntry(const Header& header) {
  return header.field.words + (header.is_sparse ? 2 : 0);
}

int64_t ArrayEntries(const Header& header) {
  if (header.symmetry == Symmetry::kGeneral) return SaturatingMul(header.rows, header.columns);
  const int64_t below = SaturatingMul(header.rows, std::max<int64_t>(header.rows - 1, 0)) / 2;
  return SaturatingAdd(below, header.symmetry == Symmetry::kSkew ? 0 : header.rows);
}

absl::Status ReadSizes(Lines& lines, Header& header) {
  const std::string_view expected = header.is_sparse ? "ROWS COLUMNS ENTRIES" : "ROWS COLUMNS";
  if (!lines.NextData()) return Invalid("the file ends before its line of ", expected);
  if (lines.count() != (header.is_sparse ? 3 : 2)) return lines.Error("expected ", expected);
  const std::array sizes = {&header.rows, &header.columns, &header.entries};
  for (size_t i = 0; i < lines.count(); ++i) {
    *sizes[i] = ParseInt(lines[i]).value_or(-1);
    if (*sizes[i] < 0) return lines.Error(Quoted(lines[i]), " is not a size");
  }
  if (header.symmetry != Symmetry::kGeneral && header.rows != header.columns) {
    return lines.Error("a matrix with a symmetry must be square");
  }
  if (!header.is_sparse) header.entries = ArrayEntries(header);
  // This bounds what is allocated by the size of the file.
  if (header.entries > (lines.bytes_left() + 1) / static_cast<int64_t>(2 * WordsPerEntry(header))) {
    return lines.Error("the file is too short for its ", header.entries,
                       " entries; it is truncated");
  }
  return absl::OkStatus();
}

absl::Status NextEntry(Lines& lines, const Header& header, int64_t entry) {
  if (!lines.NextData()) {
    return Invalid("the file ends after ", entry, " of its ", header.entries,
                   " entries; it is truncated");
  }
  if (lines.count() == WordsPerEntry(header)) return absl::OkStatus();
  return lines.Error("a ", header.field.name, " entry has ", WordsPerEntry(header),
                     " numbers, but this line has ", lines.count());
}

template <typename T>
std::optional<T> ParseValue(const Lines& lines, size_t first) {
  if constexpr (std::is_same_v<T, double>) {
    return first == lines.count() ? 1.0 : ParseReal(lines[first]);
  } else if constexpr (std::is_integral_v<T>) {
    // Some programs write whole numbers as 3.0.
    const absl::StatusOr<Scalar> number = ParseScalar(lines[first]);
    const auto* real = number.ok() ? std::get_if<double>(&*number) : nullptr;
    if (!number.ok() || (real != nullptr && std::abs(*real) >= 0x1p53)) return std::nullopt;
    T value = 0;
    return StoreScalar(*number, DTypeOf<T>(), &value) ? std::optional(value) : std::nullopt;
  } else {
    const std::optional<double> real = ParseReal(lines[first]);
    const std::optional<double> imag = ParseReal(lines[first + 1]);
    return real && imag ? std::optional(T(*real, *imag)) : std::nullopt;
  }
}

// The value at the end of the line, and the value across the diagonal from it.
template <typename T>
absl::StatusOr<std::pair<T, T>> ReadValue(const Lines& lines, const Header& header) {
  const size_t first = header.is_sparse ? 2 : 0;
  const std::optional<T> value = ParseValue<T>(lines, first);
  if (!value) {
    return lines.Error(
        Quoted(std::string_view(lines[first].begin(), lines[lines.count() - 1].end())),
        " is not a valid ", header.field.name, " value");
  }
  T mirrored = *value;
  if constexpr (std::is_integral_v<T>) {
    if (header.symmetry == Symmetry::kSkew && __builtin_sub_overflow(0, *value, &mirrored)) {
      return lines.Error(DTypeOf<T>(), " cannot hold the negative of ", *value);
    }
  } else if (header.symmetry == Symmetry::kSkew) {
    mirrored = -mirrored;
  }
  if constexpr (IsComplex(DTypeOf<T>())) {
    if (header.symmetry == Symmetry::kHermitian) mirrored = std::conj(mirrored);
  }
  return std::pair(*value, mirrored);
}

template <typename T>
absl::StatusOr<Value> ReadArray(Lines& lines, const Header& header) {
  ABSL_ASSIGN_OR_RETURN(const Dense dense, NewDense(DTypeOf<T>(), {header.rows, header.columns}));
  T* const elements = dense.data<T>();
  const bool mirrors = header.symmetry != Symmetry::kGeneral;
  const int64_t skipped = header.symmetry == Symmetry::kSkew ? 1 : 0;
  if (skipped == 1) std::ranges::fill(dense.span<T>(), T());
  int64_t entry = 0;
  for (int64_t column = 0; entry < header.entries; ++column) {
    for (int64_t row = mirrors ? column + skipped : 0; row < header.rows; ++row) {
      ABSL_RETURN_IF_ERROR(NextEntry(lines, header, entry++));
      ABSL_ASSIGN_OR_RETURN(const auto pair, ReadValue<T>(lines, header));
      if (mirrors) elements[column * header.columns + row] = pair.second;
      elements[row * header.columns + column] = pair.first;
    }
  }
  return Value(dense);
}

using Position = std::array<int64_t, 2>;

absl::StatusOr<Position> ReadPosition(const Lines& lines, const Header& header) {
  const int64_t row = ParseInt(lines[0]).value_or(0);
  const int64_t column = ParseInt(lines[1]).value_or(0);
  if (row < 1 || row > header.rows || column < 1 || column > header.columns) {
    return lines.Error("row ", Quoted(lines[0]), ", column ", Quoted(lines[1]), " is not in a ",
                       header.rows, " by ", header.columns, " matrix; indices count from 1");
  }
  return Position{row - 1, column - 1};
}

// Either triangle may be stored, but a file with both halves of a pair would be counted twice.
absl::Status CheckOneTriangle(std::vector<Position> stored) {
  const auto upper = std::ranges::partition(stored, [](Position at) { return at[0] > at[1]; });
  if (upper.empty() || upper.size() == stored.size()) return absl::OkStatus();
  std::ranges::sort(upper);
  for (const auto& [row, column] : std::ranges::subrange(stored.begin(), upper.begin())) {
    if (!std::ranges::binary_search(upper, Position{column, row})) continue;
    return Invalid("it has a symmetry, yet stores both (", row + 1, ", ", column + 1, ") and (",
                   column + 1, ", ", row + 1, "); store one triangle, or call it general");
  }
  return absl::OkStatus();
}

template <typename T>
absl::StatusOr<Value> ReadCoordinates(Lines& lines, const Header& header) {
  const bool mirrors = header.symmetry != Symmetry::kGeneral;
  const int64_t most = header.entries * (mirrors ? 2 : 1);
  ABSL_ASSIGN_OR_RETURN(const Dense indices, NewDense(DType::kInt64, {most, 2}));
  ABSL_ASSIGN_OR_RETURN(const Dense values, NewDense(DTypeOf<T>(), {most}));
  int64_t count = 0;
  const auto add = [&, keys = indices.data<int64_t>()](int64_t row, int64_t column, T value) {
    keys[2 * count] = row;
    keys[2 * count + 1] = column;
    values.data<T>()[count++] = value;
  };
  std::vector<Position> off_diagonal;
  for (int64_t entry = 0; entry < header.entries; ++entry) {
    ABSL_RETURN_IF_ERROR(NextEntry(lines, header, entry));
    ABSL_ASSIGN_OR_RETURN(const Position at, ReadPosition(lines, header));
    ABSL_ASSIGN_OR_RETURN(const auto pair, ReadValue<T>(lines, header));
    add(at[0], at[1], pair.first);
    if (mirrors && at[0] != at[1]) {
      add(at[1], at[0], pair.second);
      off_diagonal.push_back(at);
    } else if (header.symmetry == Symmetry::kSkew && pair.first != T()) {
      return lines.Error("a skew-symmetric matrix has only zeros on its diagonal");
    }
  }
  ABSL_RETURN_IF_ERROR(CheckOneTriangle(std::move(off_diagonal)));
  return MakeCoo({header.rows, header.columns}, indices.Sliced(0, 0, count),
                 values.Sliced(0, 0, count));
}

template <typename T>
absl::StatusOr<Value> ReadEntries(Lines& lines, const Header& header) {
  absl::StatusOr<Value> matrix =
      header.is_sparse ? ReadCoordinates<T>(lines, header) : ReadArray<T>(lines, header);
  if (!matrix.ok() || !lines.NextData()) return matrix;
  return lines.Error("the file goes on after the ", header.entries, " entries that it declares");
}

std::string_view FieldName(DType dtype) {
  if (dtype == DType::kUint64) return "unsigned-integer";
  if (IsComplex(dtype)) return "complex";
  return KindOf(dtype) == Kind::kFloat ? "real" : "integer";
}

void WriteValue(const Dense& values, int64_t index, Sink& sink) {
  const Scalar value = ElementAt(values, index);
  if (const auto* complex = std::get_if<std::complex<double>>(&value)) {
    sink << FormatScalar(complex->real()) << " " << FormatScalar(complex->imag());
  } else if (const auto* truth = std::get_if<bool>(&value)) {
    sink << (*truth ? "1" : "0");
  } else {
    sink << FormatScalar(value);
  }
  sink << "\n";
}

}  // namespace

absl::StatusOr<Value> ReadMatrixMarket(std::string_view text) {
  Lines lines(text);
  Header header;
  ABSL_RETURN_IF_ERROR(ReadBanner(lines, header));
  ABSL_RETURN_IF_ERROR(ReadSizes(lines, header));
  if (header.field.dtype == DType::kInt64) return ReadEntries<int64_t>(lines, header);
  if (header.field.dtype == DType::kUint64) return ReadEntries<uint64_t>(lines, header);
  if (header.field.dtype == DType::kFloat64) return ReadEntries<double>(lines, header);
  return ReadEntries<std::complex<double>>(lines, header);
}

void WriteMatrixMarket(const Value& matrix, Sink& sink) {
  const Sparse* sparse = matrix.sparse();
  const Dense& values = sparse != nullptr ? sparse->values() : *matrix.dense();
  const Shape& shape = sparse != nullptr ? sparse->shape() : values.shape();
  const int64_t rows = shape[0];
  const int64_t columns = shape.size() == 2 ? shape[1] : 1;
  sink << absl::StrCat("%%MatrixMarket matrix ", sparse != nullptr ? "coordinate " : "array ",
                       FieldName(values.dtype()), " general\n", rows, " ", columns);
  if (sparse == nullptr) {
    sink << "\n";
    for (int64_t i = 0, size = values.size(); i < size; ++i) {
      WriteValue(values, i % rows * columns + i / rows, sink);
    }
    return;
  }
  sink << absl::StrCat(" ", sparse->nnz(), "\n");
  ForEachEntry(*sparse, [&](int64_t entry, std::span<const int64_t> at) {
    sink << absl::StrCat(at[0] + 1, " ", at.size() == 2 ? at[1] + 1 : 1, " ");
    WriteValue(values, entry, sink);
  });
}

}  // namespace tensord::cli
