#include "client/cli/bench/describe.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/bench/text.h"

namespace tensord::cli::bench {
namespace {

using Tensor = BenchmarkResult::TensorSummary;

std::string ShapeAndLayout(const Tensor& tensor) {
  std::string shape = absl::StrCat("[", absl::StrJoin(tensor.shape, ","), "]");
  if (tensor.layout == "dense") return shape;
  return absl::StrCat(tensor.unsorted ? "unsorted " : "", tensor.layout, shape,
                      " nnz=", FormatSize(tensor.nnz));
}

std::string_view FieldOf(const Tensor& tensor) {
  return std::string_view(tensor.name).substr(0, tensor.name.find('['));
}

}  // namespace

std::string DescribeHost(const Host& host) { return host.address + " " + host.platform.device; }

std::string DescribeHardware(const BenchmarkResult::Platform& platform) {
  if (platform.device != "cpu") return platform.hardware;
  return absl::StrCat(platform.hardware, ", ", platform.threads,
                      platform.threads == 1 ? " thread" : " threads");
}

std::string DescribeCase(const Case& result) {
  std::string text = result.op;
  const Variant& variant = result.variant;
  if (variant.dtype) absl::StrAppend(&text, " ", *variant.dtype);
  if (variant.density) absl::StrAppend(&text, " density=", *variant.density);
  if (variant.size) absl::StrAppend(&text, " size=", FormatSize(*variant.size));
  return text;
}

std::string DescribeOperands(const BenchmarkResult& device) {
  const std::vector<Tensor>& operands = device.operands;
  std::vector<std::string> words;
  for (size_t i = 0, end = 0; i < operands.size(); i = end) {
    const Tensor& first = operands[i];
    const std::string shape = ShapeAndLayout(first);
    while (end < operands.size() && FieldOf(operands[end]) == FieldOf(first) &&
           operands[end].dtype == first.dtype && ShapeAndLayout(operands[end]) == shape) {
      ++end;
    }
    if (i == 0 || first.dtype != operands[i - 1].dtype) words.push_back(first.dtype);
    words.push_back(end - i == 1 ? shape : absl::StrCat(end - i, "×", shape));
  }
  return absl::StrJoin(words, " ");
}

std::string DescribeParameters(const BenchmarkResult& device) {
  std::string text;
  for (const auto& [name, value] : device.parameters) {
    const bool is_unset = value == "false" || value == R"("")";
    if (!is_unset) absl::StrAppend(&text, text.empty() ? "" : " ", name, "=", value);
  }
  return text;
}

std::string DescribeLevel(const LoadLevel& level) {
  if (level.rate == 0) return absl::StrCat("concurrency ", level.concurrency);
  return absl::StrFormat("%s %.9g/s", level.poisson ? "poisson" : "rate", level.rate);
}

std::string DescribeErrors(const LoadResult& load) {
  std::string text;
  for (const auto& [reason, count] : load.errors) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", count, " ", reason);
  }
  return text;
}

}  // namespace tensord::cli::bench
