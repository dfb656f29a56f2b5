#include "client/cli/output_files.h"

#include <algorithm>
#include <array>
#include <memory>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "client/cli/errors.h"
#include "client/cli/files.h"
#include "client/cli/formats/json.h"
#include "client/cli/formats/matrix_market.h"
#include "client/cli/formats/npy.h"
#include "client/cli/formats/safetensors.h"

namespace tensord::cli {
namespace {

struct Format {
  std::string_view extension;
  bool holds_several;
  // Why it cannot hold a tensor; empty if it can.
  std::string_view (*objection)(const ResidentInfo& tensor);
  void (*write)(const CallResult& result, Sink& sink);
};

constexpr std::string_view kDenseOnly =
    "cannot hold a sparse tensor; use .mtx or .json, or call to_dense";

std::string_view NpyObjection(const ResidentInfo& tensor) {
  if (tensor.storage != Storage::kDense) return kDenseOnly;
  return tensor.dtype == DType::kBfloat16 ? "cannot hold bfloat16; use .safetensors" : "";
}

std::string_view SafetensorsObjection(const ResidentInfo& tensor) {
  if (tensor.storage != Storage::kDense) return kDenseOnly;
  return tensor.dtype == DType::kComplex128 ? "cannot hold complex128; use .npy" : "";
}

std::string_view MatrixMarketObjection(const ResidentInfo& tensor) {
  const size_t rank = tensor.shape.size();
  return rank == 1 || rank == 2 ? "" : "holds only matrices and vectors; use .json or .npy";
}

constexpr auto kFormats = std::to_array<Format>({
    {".npy", false, NpyObjection,
     [](const CallResult& result, Sink& sink) { WriteNpy(*result.outputs[0].dense(), sink); }},
    {".safetensors", true, SafetensorsObjection,
     [](const CallResult& result, Sink& sink) { WriteSafetensors(result.outputs, sink); }},
    {".mtx", false, MatrixMarketObjection,
     [](const CallResult& result, Sink& sink) { WriteMatrixMarket(result.outputs[0], sink); }},
    {".json", true, [](const ResidentInfo&) { return std::string_view(); }, WriteJson},
});

absl::StatusOr<const Format*> FormatOf(std::string_view path) {
  for (const Format& format : kFormats) {
    if (absl::EndsWithIgnoreCase(path, format.extension)) return &format;
  }
  return Invalid("the name must end in .npy, .safetensors, .mtx or .json");
}

absl::Status CheckFormatHolds(std::string_view path, const ResidentInfo& tensor) {
  ABSL_ASSIGN_OR_RETURN(const Format* format, FormatOf(path));
  const std::string_view objection = format->objection(tensor);
  return objection.empty() ? absl::OkStatus() : Invalid(format->extension, " ", objection);
}

std::string WithIndex(std::string_view pattern, size_t index) {
  return absl::StrReplaceAll(pattern, {{"{}", absl::StrCat(index)}});
}

absl::StatusOr<std::unique_ptr<StagedFile>> Stage(const std::string& path,
                                                  const CallResult& result) {
  for (const Value& output : result.outputs) {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, output.ToTensor());
    ABSL_RETURN_IF_ERROR(CheckFormatHolds(
        path, {.dtype = DTypeOf(tensor), .shape = ShapeOf(tensor), .storage = StorageOf(tensor)}));
  }
  ABSL_ASSIGN_OR_RETURN(const Format* format, FormatOf(path));
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<StagedFile> file, StagedFile::Create(path));
  format->write(result, file->sink());
  ABSL_RETURN_IF_ERROR(file->Close());
  return file;
}

absl::Status CountError(std::string_view results, size_t files) {
  return Invalid("-o names ", files, files == 1 ? " file" : " files", " for ", results,
                 "; give one for each result, a name with {} for the index, or one .safetensors or "
                 ".json file");
}

}  // namespace

bool OutputFiles::is_pattern() const {
  return paths_.size() == 1 && absl::StrContains(paths_[0], "{}");
}

bool OutputFiles::is_container() const {
  if (paths_.size() != 1 || is_pattern()) return false;
  const absl::StatusOr<const Format*> format = FormatOf(paths_[0]);
  return format.ok() && (*format)->holds_several;
}

absl::Status OutputFiles::Check(bool expects_list) const {
  std::set<std::string> seen;
  for (const std::string& path : paths_) {
    if (!seen.insert(path).second) return Invalid("-o names ", path, " twice");
    ABSL_RETURN_IF_ERROR(WithContext(path, FormatOf(path).status()));
    const std::string first = is_pattern() ? WithIndex(path, 0) : path;
    ABSL_RETURN_IF_ERROR(WithContext(path, StagedFile::Create(first).status()));
  }
  if (!expects_list && paths_.size() > 1) return CountError("one result", paths_.size());
  if (expects_list && paths_.size() == 1 && !is_pattern() && !is_container()) {
    return CountError("a list of results", 1);
  }
  return absl::OkStatus();
}

absl::Status OutputFiles::CheckHolds(const ResidentInfo& tensor) const {
  return WithContext(paths_[0], CheckFormatHolds(paths_[0], tensor));
}

absl::Status OutputFiles::Write(const CallResult& result) const {
  const size_t count = is_container() ? 1 : result.outputs.size();
  if (!is_pattern() && count != paths_.size()) {
    return CountError(absl::StrCat(count, " results"), paths_.size());
  }
  std::vector<std::pair<std::string, std::unique_ptr<StagedFile>>> staged;
  for (size_t i = 0; i < count; ++i) {
    const std::string path = is_pattern() ? WithIndex(paths_[0], i) : paths_[i];
    ABSL_ASSIGN_OR_RETURN(
        auto file,
        InContext(path, Stage(path, is_container() ? result : CallResult{{result.outputs[i]}})));
    staged.emplace_back(path, std::move(file));
  }
  for (const auto& [path, file] : staged) ABSL_RETURN_IF_ERROR(WithContext(path, file->Commit()));
  return absl::OkStatus();
}

}  // namespace tensord::cli
