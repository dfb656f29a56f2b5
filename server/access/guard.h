#ifndef TENSORD_SERVER_ACCESS_GUARD_H_
#define TENSORD_SERVER_ACCESS_GUARD_H_

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/access/options.h"
#include "server/access/private_files.h"
#include "server/access/token_file.h"
#include "server/rpc/listen.h"

namespace tensord {

// Decides what each listener asks of its callers, and reads or makes the secrets for that.
class Guard {
 public:
  static absl::StatusOr<Guard> Prepare(const AccessOptions& options,
                                       std::span<const Listener> listeners);

  bool NeedsToken(const Listener& listener) const;
  bool UsesTls(const Listener& listener) const;

  const TokenTable& tokens() const { return tokens_; }
  const TlsSettings& tls() const { return tls_; }

  // Readies `tensord credentials`, and gives lines for the log that say how to get in.
  std::vector<std::string> Announce(std::span<const Listener> listeners) const;

 private:
  explicit Guard(AccessOptions options)
      : options_(std::move(options)), folder_(options_.data_dir) {}

  bool IsExposed(const Listener& listener) const;
  absl::Status LoadTokens();
  absl::Status LoadTls();
  absl::StatusOr<TlsSettings> ReadOwnCertificate() const;
  absl::StatusOr<TlsSettings> MakeCertificate() const;
  absl::Status LeaveNoteFor(const Listener& listener) const;

  AccessOptions options_;
  SecretsFolder folder_;
  TokenTable tokens_;
  TlsSettings tls_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_ACCESS_GUARD_H_
