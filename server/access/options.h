#ifndef TENSORD_SERVER_ACCESS_OPTIONS_H_
#define TENSORD_SERVER_ACCESS_OPTIONS_H_

#include <string>
#include <vector>

namespace tensord {

// The flags of the same names. Empty means not given.
struct AccessOptions {
  bool configures_tls() const {
    return !tls_names.empty() || !tls_cert.empty() || !tls_client_ca.empty();
  }

  std::string data_dir;
  std::string token_file;
  bool no_tls = false;
  std::vector<std::string> tls_names;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
};

// All in PEM.
struct TlsSettings {
  std::string chain;
  std::string key;
  // Unless it is empty, clients need a certificate that one of these signed.
  std::string client_authorities;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_ACCESS_OPTIONS_H_
