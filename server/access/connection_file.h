#ifndef TENSORD_SERVER_ACCESS_CONNECTION_FILE_H_
#define TENSORD_SERVER_ACCESS_CONNECTION_FILE_H_

// `tensord credentials`. A server leaves a note of how to reach it in its data folder, so the
// command needs none of the server's other flags.

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/access/certificates.h"
#include "server/access/private_files.h"

namespace tensord {

inline constexpr char kMadeTokenName[] = "token";

struct ServerNote {
  std::string address;
  // Left out, the server is plain.
  std::optional<Trust> trust;
  // Empty where the server made its token.
  std::string token_file;
};

absl::Status LeaveNote(const SecretsFolder& folder, const ServerNote& note);

// The flags of the same names. Empty means not given.
struct CredentialsOptions {
  std::string data_dir;
  std::string address;
  std::string tenant;
  bool read_only = false;
  std::string ca;
  std::string cert;
  std::string key;
};

absl::StatusOr<std::string> MakeConnectionFile(const CredentialsOptions& options);

}  // namespace tensord

#endif  // TENSORD_SERVER_ACCESS_CONNECTION_FILE_H_
