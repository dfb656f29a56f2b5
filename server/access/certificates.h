#ifndef TENSORD_SERVER_ACCESS_CERTIFICATES_H_
#define TENSORD_SERVER_ACCESS_CERTIFICATES_H_

// Makes and checks X.509 certificates. All text is PEM, and may hold certificates and a key.

#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/access/options.h"

namespace tensord {

// A new certificate authority, and then its key.
absl::StatusOr<std::string> MakeAuthority();

// A new key and a certificate for it, followed by the authority's. Each name is a host name or an
// IP address.
absl::StatusOr<TlsSettings> IssueCertificate(std::string_view authority,
                                             std::span<const std::string> names);
bool IsHostOrAddress(const std::string& name);

// The text's certificates, without any key. Fails if it has none, or a damaged one.
absl::StatusOr<std::string> CertificatesIn(std::string_view text);

// Fails unless the first certificate is for this key and has not expired.
absl::Status CheckKeyPair(std::string_view chain, std::string_view key);

// What a client needs to know to accept a server's chain.
struct Trust {
  // Empty unless the chain ends in a certificate that signed itself.
  std::string root;
  // The first that the certificate is for, if any.
  std::string name;
};
absl::StatusOr<Trust> TrustFor(std::string_view chain);

}  // namespace tensord

#endif  // TENSORD_SERVER_ACCESS_CERTIFICATES_H_
