#include "client/cli/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/cli/errors.h"
#include "client/cli/interrupt.h"

namespace tensord::cli {
namespace {

constexpr size_t kBufferBytes = size_t{64} << 10;

absl::Status SystemError(std::string_view action) { return absl::ErrnoToStatus(errno, action); }

absl::StatusOr<FileBytes> ReadToEnd(int descriptor) {
  auto content = std::make_shared<std::string>();
  std::array<char, kBufferBytes> block;
  while (true) {
    const ssize_t count = read(descriptor, block.data(), block.size());
    if (count == 0) return FileBytes{*content, content};
    if (count < 0 && errno != EINTR) return SystemError("cannot read");
    if (count > 0) content->append(block.data(), count);
  }
}

mode_t NewFileMode() {
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

}  // namespace

absl::StatusOr<FileBytes> ReadFile(const std::string& path) {
  if (path == "-") return ReadToEnd(STDIN_FILENO);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return SystemError("cannot open");
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat file = {};
  if (fstat(descriptor, &file) != 0) return SystemError("cannot read");
  if (S_ISCHR(file.st_mode) && isatty(descriptor) == 0) return Invalid("is a device, not a file");
  if (!S_ISREG(file.st_mode) || file.st_size == 0) return ReadToEnd(descriptor);
  const auto size = static_cast<size_t>(file.st_size);
  void* mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (mapped == MAP_FAILED) return SystemError("cannot map");
  return FileBytes{{static_cast<const char*>(mapped), size},
                   std::shared_ptr<void>(mapped, [size](void* start) { munmap(start, size); })};
}

Sink& Sink::operator<<(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > kBufferBytes) {
    WriteThrough(buffer_);
    buffer_.clear();
  }
  if (bytes.size() > kBufferBytes) {
    WriteThrough(bytes);
  } else {
    buffer_ += bytes;
  }
  return *this;
}

absl::Status Sink::Flush() {
  WriteThrough(std::exchange(buffer_, {}));
  return absl::ErrnoToStatus(error_, "cannot write");
}

void Sink::WriteThrough(std::string_view bytes) {
  while (error_ == 0 && !bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno != EINTR) {
      error_ = errno;
    }
  }
}

absl::StatusOr<std::unique_ptr<StagedFile>> StagedFile::Create(const std::string& path) {
  // Writing to a symbolic link replaces the file that it points to.
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create");
  struct stat old = {};
  const bool replaces = stat(target.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) return Invalid("exists and is not a regular file");
  if (replaces && access(target.c_str(), W_OK) != 0) return SystemError("cannot replace");
  std::string staged_path = target.parent_path() / ".tensorctl-XXXXXX";
  const int descriptor = mkostemp(staged_path.data(), O_CLOEXEC);
  if (descriptor < 0) return SystemError("cannot create");
  RemoveOnInterrupt(staged_path);
  // Some file systems have no modes.
  fchmod(descriptor, replaces ? old.st_mode & 0777 : NewFileMode());
  return std::unique_ptr<StagedFile>(
      new StagedFile(target, std::move(staged_path), descriptor, replaces));
}

StagedFile::StagedFile(std::string path, std::string staged_path, int descriptor, bool replaces)
    : path_(std::move(path)),
      staged_path_(std::move(staged_path)),
      descriptor_(descriptor),
      replaces_(replaces),
      sink_(descriptor) {}

StagedFile::~StagedFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!staged_path_.empty()) unlink(staged_path_.c_str());
}

absl::Status StagedFile::Close() {
  ABSL_RETURN_IF_ERROR(sink_.Flush());
  // Without this, a power cut could lose both the old file and the new.
  if (replaces_ && fsync(descriptor_) != 0) return SystemError("cannot write");
  return close(std::exchange(descriptor_, -1)) == 0 ? absl::OkStatus()
                                                    : SystemError("cannot write");
}

absl::Status StagedFile::Commit() {
  if (std::rename(staged_path_.c_str(), path_.c_str()) != 0) return SystemError("cannot replace");
  staged_path_.clear();
  return absl::OkStatus();
}

}  // namespace tensord::cli
