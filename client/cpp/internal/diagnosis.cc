#include "client/cpp/internal/diagnosis.h"

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace tensord::inline client {
namespace {

constexpr char kUseItsFile[] =
    "set $TENSORD_CREDENTIALS to the file that `tensord credentials` writes";
constexpr char kGetItsFile[] = "get this server's connection file with `tensord credentials`";

struct Diagnosis {
  std::string cause;
  std::string remedy;
};

// OpenSSL writes "wrong version number" where BoringSSL writes WRONG_VERSION_NUMBER.
bool Mentions(std::string_view message, std::initializer_list<std::string_view> phrases) {
  const std::string text = absl::AsciiStrToLower(absl::StrReplaceAll(message, {{"_", " "}}));
  return std::ranges::any_of(
      phrases, [&](std::string_view phrase) { return absl::StrContains(text, phrase); });
}

// All that a client sees of a server that wants TLS, or a certificate.
bool HungUp(std::string_view message) {
  return Mentions(message, {"failed to connect"}) &&
         Mentions(message, {"socket closed", "connection reset", "broken pipe", "end of tcp stream",
                            "parsing http/2", " alert "});
}

std::optional<Diagnosis> DiagnoseTls(const Endpoint& endpoint, const Endpoint::Tls& tls,
                                     std::string_view message) {
  const std::string& file = endpoint.file;
  if (Mentions(message, {"wrong version number", "packet length too long"})) {
    if (!file.empty()) return {{"it does not use TLS, but " + file + " asks for it", kGetItsFile}};
    return {{"it does not use TLS, and only a connection file lets a token go there in clear text",
             kUseItsFile}};
  }
  if (Mentions(message, {"has expired", "not yet valid"})) {
    return {{"its certificate has expired, or is not yet valid",
             "check the clocks, or renew the certificate"}};
  }
  if (Mentions(message, {"certificate verify failed"})) {
    if (tls.ca.empty()) return {{"no known authority signed its certificate", kUseItsFile}};
    return {{"its certificate is not the one that " + file + " trusts", kGetItsFile}};
  }
  if (Mentions(message, {"hostname verification", "not in peer certificate"})) {
    return {{"its certificate is not for " + (tls.name.empty() ? "that host" : tls.name),
             R"(put one of its names in the connection file, as "name" in "tls")"}};
  }
  if (Mentions(message, {"security handshaker", "empty address list", "security connector"})) {
    return {{"the certificates or the key in " + file + " cannot be used",
             R"(check that each is whole, and that "key" belongs to "cert")"}};
  }
  if (!HungUp(message)) return std::nullopt;
  return {{"it closed the connection",
           tls.cert.empty()
               ? R"(if it requires mutual TLS, add "cert" and "key" to the connection file)"
               : "check that its --tls-client-ca signed the certificate in " + file}};
}

// gRPC nests the cause of a failed connection inside several layers of its own words.
std::string_view InnermostCause(std::string_view message) {
  message = message.substr(0, message.find('\n'));
  const size_t colon = message.rfind(": ");
  const bool is_connect_error = absl::StrContains(message, "failed to connect");
  if (!is_connect_error || colon == std::string_view::npos) return message;
  message.remove_prefix(colon + 2);
  return message.substr(0, message.find(" ("));
}

Diagnosis Diagnose(const Endpoint& endpoint, std::string_view message) {
  if (endpoint.tls) {
    if (auto diagnosis = DiagnoseTls(endpoint, *endpoint.tls, message)) return *diagnosis;
  } else if (HungUp(message)) {
    return {"it closed the connection",
            absl::StrCat("if it uses TLS, ", endpoint.file.empty() ? kUseItsFile : kGetItsFile)};
  }
  return {std::string(InnermostCause(message)),
          "check the address, and that the server is running"};
}

}  // namespace

std::string ExplainUnreachable(const Endpoint& endpoint, std::string_view message) {
  const auto [cause, remedy] = Diagnose(endpoint, message);
  return absl::StrCat("cannot reach tensord at ", endpoint.address, " (", cause, "); ", remedy);
}

std::string ExplainUnauthenticated(const Endpoint& endpoint) {
  const std::string server = "tensord at " + endpoint.address;
  if (endpoint.token.empty()) {
    return absl::StrCat(server, " needs a token; set $TENSORD_TOKEN, or ", kUseItsFile);
  }
  const bool hides_file = !endpoint.file.empty() && endpoint.token_source != endpoint.file;
  return absl::StrCat(server, " does not accept the token from ", endpoint.token_source, "; ",
                      hides_file ? "unset it to use the one in " + endpoint.file : kGetItsFile);
}

}  // namespace tensord::inline client
