#ifndef TENSORD_SERVER_ACCESS_PRIVATE_FILES_H_
#define TENSORD_SERVER_ACCESS_PRIVATE_FILES_H_

// Small text files that hold secrets. Errors name the file, and never quote it.

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace tensord {

// Without a byte order mark. NOT_FOUND if there is no such file. A path from a `flag` is not shown
// until it proves to be one, since people also put the secret itself there.
absl::StatusOr<std::string> ReadSmallFile(const std::string& path, std::string_view flag = "");

// Only this user can read the file, even if it was there before.
absl::Status WritePrivateFile(const std::string& path, std::string_view text);

// The part of the data folder that holds secrets. It is made at the first write. A file in it
// appears whole or not at all, however many servers write at once.
class SecretsFolder {
 public:
  explicit SecretsFolder(std::string_view data_dir);

  std::string PathOf(std::string_view name) const;

  absl::Status Replace(std::string_view name, std::string_view text) const;
  absl::StatusOr<std::string> ReadOrMake(
      std::string_view name, absl::FunctionRef<absl::StatusOr<std::string>()> make) const;

 private:
  absl::Status Publish(std::string_view name, std::string_view text, bool replace) const;

  // Empty without a data folder.
  std::string path_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_ACCESS_PRIVATE_FILES_H_
