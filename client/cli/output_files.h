#ifndef TENSORD_CLIENT_CLI_OUTPUT_FILES_H_
#define TENSORD_CLIENT_CLI_OUTPUT_FILES_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "client/cpp/resident.h"
#include "client/cpp/schema.h"

namespace tensord::cli {

// The files named by -o, whose extensions choose their formats. One .json or .safetensors file
// takes every output. Otherwise there is one file for each, or one name in which "{}" stands for
// the output's index.
class OutputFiles {
 public:
  explicit OutputFiles(std::vector<std::string> paths) : paths_(std::move(paths)) {}

  bool empty() const { return paths_.empty(); }

  // What can be known before any work: formats, counts, and that the files can be made.
  absl::Status Check(bool expects_list) const;
  // Whether the first file can hold such a tensor.
  absl::Status CheckHolds(const ResidentInfo& tensor) const;

  // Replaces no file until all are written.
  absl::Status Write(const CallResult& result) const;

 private:
  bool is_pattern() const;
  bool is_container() const;

  std::vector<std::string> paths_;
};

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_OUTPUT_FILES_H_
