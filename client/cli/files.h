#ifndef TENSORD_CLIENT_CLI_FILES_H_
#define TENSORD_CLIENT_CLI_FILES_H_

#include <cerrno>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensord::cli {

struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// Maps a regular file, and reads anything else, such as a pipe. "-" is standard input.
absl::StatusOr<FileBytes> ReadFile(const std::string& path);

// Buffered output to a file descriptor. After a failure it drops what it gets, and Flush reports
// it.
class Sink {
 public:
  explicit Sink(int descriptor) : descriptor_(descriptor) {}

  Sink& operator<<(std::string_view bytes);
  absl::Status Flush();
  bool reader_has_gone() const { return error_ == EPIPE; }

 private:
  void WriteThrough(std::string_view bytes);

  int descriptor_;
  int error_ = 0;
  std::string buffer_;
};

// A file that takes the place of `path` only once it is whole.
class StagedFile {
 public:
  static absl::StatusOr<std::unique_ptr<StagedFile>> Create(const std::string& path);

  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  Sink& sink() { return sink_; }

  absl::Status Close();
  // After Close.
  absl::Status Commit();

 private:
  StagedFile(std::string path, std::string staged_path, int descriptor, bool replaces);

  std::string path_;
  std::string staged_path_;
  int descriptor_;
  bool replaces_;
  Sink sink_;
};

}  // namespace tensord::cli

#endif  // TENSORD_CLIENT_CLI_FILES_H_
