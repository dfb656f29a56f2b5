#include "server/access/private_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "codec/encoding.h"

namespace tensord {
namespace {

constexpr size_t kMostFileBytes = size_t{16} << 20;

absl::Status Failure(std::string_view action, const std::string& path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", path));
}

absl::Status MakePrivateFolders(const std::filesystem::path& folder) {
  std::filesystem::path made;
  for (const std::filesystem::path& step : folder) {
    made /= step;
    if (access(made.c_str(), F_OK) != 0 && mkdir(made.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
      return Failure("make the folder", made);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ReadSmallFile(const std::string& path, std::string_view flag) {
  const std::string shown = flag.empty() ? path : absl::StrCat("the file that ", flag, " names");
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return Failure("read", shown);
  const absl::Cleanup closer = [file] { close(file); };
  std::string text;
  std::array<char, 4096> block{};
  while (const ssize_t count = read(file, block.data(), block.size())) {
    if (count < 0) return Failure("read", path);
    text.append(block.data(), count);
    if (text.size() > kMostFileBytes) {
      return Error(Reason::kInvalidArgument, path, " is over ", FormatBytes(kMostFileBytes));
    }
  }
  ABSL_RETURN_IF_ERROR(WithContext(path, RefuseUtf16(text)));
  return std::string(absl::StripPrefix(text, "\xEF\xBB\xBF"));
}

absl::Status WritePrivateFile(const std::string& path, std::string_view text) {
  constexpr mode_t kPrivate = S_IRUSR | S_IWUSR;
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, kPrivate);
  if (file < 0) return Failure("write", path);
  const absl::Cleanup closer = [file] { close(file); };
  struct stat about{};
  const bool regular = fstat(file, &about) == 0 && S_ISREG(about.st_mode);
  if (regular && fchmod(file, kPrivate) != 0) return Failure("protect", path);
  while (!text.empty()) {
    const ssize_t count = write(file, text.data(), text.size());
    if (count < 0) return Failure("write", path);
    text.remove_prefix(count);
  }
  return regular && fsync(file) != 0 ? Failure("write", path) : absl::OkStatus();
}

SecretsFolder::SecretsFolder(std::string_view data_dir)
    : path_(data_dir.empty() ? "" : std::filesystem::absolute(data_dir) / "access") {}

std::string SecretsFolder::PathOf(std::string_view name) const {
  return path_.empty() ? "" : absl::StrCat(path_, "/", name);
}

absl::Status SecretsFolder::Replace(std::string_view name, std::string_view text) const {
  return Publish(name, text, /*replace=*/true);
}

absl::StatusOr<std::string> SecretsFolder::ReadOrMake(
    std::string_view name, absl::FunctionRef<absl::StatusOr<std::string>()> make) const {
  absl::StatusOr<std::string> text = ReadSmallFile(PathOf(name));
  if (!absl::IsNotFound(text.status())) return text;
  ABSL_ASSIGN_OR_RETURN(const std::string made, make());
  ABSL_RETURN_IF_ERROR(Publish(name, made, /*replace=*/false));
  // Another server may have been first.
  return ReadSmallFile(PathOf(name));
}

absl::Status SecretsFolder::Publish(std::string_view name, std::string_view text,
                                    bool replace) const {
  if (path_.empty()) return Error(Reason::kInvalidArgument, "$HOME is not set; give --data-dir");
  ABSL_RETURN_IF_ERROR(MakePrivateFolders(path_));
  const int folder = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return Failure("open", path_);
  const absl::Cleanup unlock = [folder] { close(folder); };
  if (flock(folder, LOCK_EX) != 0) return Failure("lock", path_);
  const std::string path = PathOf(name);
  if (!replace && access(path.c_str(), F_OK) == 0) return absl::OkStatus();
  const std::string draft = path + ".new";
  ABSL_RETURN_IF_ERROR(WritePrivateFile(draft, text));
  const bool published = std::rename(draft.c_str(), path.c_str()) == 0 && fsync(folder) == 0;
  return published ? absl::OkStatus() : Failure("write", path);
}

}  // namespace tensord
