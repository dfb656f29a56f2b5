#include "server/access/guard.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "kernels/core/error.h"
#include "server/access/certificates.h"
#include "server/access/connection_file.h"

namespace tensord {
namespace {

constexpr char kAuthorityName[] = "authority.pem";

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// Where a client on this machine finds the listener.
std::string DialAddress(const Listener& listener) {
  std::string_view rest = listener.address;
  if (absl::ConsumePrefix(&rest, "unix:"))
    return "unix:" + std::filesystem::absolute(rest).string();
  const bool wildcard =
      absl::ConsumePrefix(&rest, "0.0.0.0:") || absl::ConsumePrefix(&rest, "[::]:");
  return wildcard ? absl::StrCat("localhost:", rest) : listener.address;
}

std::string ShellWord(const std::string& text) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '/' || c == '.' || c == '-' || c == '_';
  };
  if (std::ranges::all_of(text, plain)) return text;
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

}  // namespace

absl::StatusOr<Guard> Guard::Prepare(const AccessOptions& options,
                                     std::span<const Listener> listeners) {
  Guard guard(options);
  const auto any = [&](bool (Guard::*test)(const Listener&) const) {
    return std::ranges::any_of(listeners, [&](const Listener& one) { return (guard.*test)(one); });
  };
  if (any(&Guard::UsesTls)) {
    ABSL_RETURN_IF_ERROR(guard.LoadTls());
  }
  if (any(&Guard::NeedsToken)) {
    ABSL_RETURN_IF_ERROR(guard.LoadTokens());
  }
  return guard;
}

// Whoever configures TLS expects it on the port that they name, loopback too.
bool Guard::IsExposed(const Listener& listener) const {
  return listener.reach == Listener::Reach::kNetwork ||
         (listener.reach == Listener::Reach::kLoopback && options_.configures_tls());
}

bool Guard::NeedsToken(const Listener& listener) const {
  return IsExposed(listener) || !options_.token_file.empty();
}

bool Guard::UsesTls(const Listener& listener) const {
  return IsExposed(listener) && !options_.no_tls;
}

absl::Status Guard::LoadTokens() {
  if (!options_.token_file.empty()) {
    ABSL_ASSIGN_OR_RETURN(tokens_, ReadTokenFile(options_.token_file));
    if (!tokens_.empty()) return absl::OkStatus();
    return Error(Reason::kInvalidArgument, options_.token_file,
                 " has no tokens; give it lines of TENANT TOKEN");
  }
  ABSL_ASSIGN_OR_RETURN(const std::string text, folder_.ReadOrMake(kMadeTokenName, MakeTokenText));
  ABSL_ASSIGN_OR_RETURN(tokens_, ParseMadeToken(text, folder_.PathOf(kMadeTokenName)));
  return absl::OkStatus();
}

absl::Status Guard::LoadTls() {
  ABSL_ASSIGN_OR_RETURN(tls_, options_.tls_cert.empty() ? MakeCertificate() : ReadOwnCertificate());
  if (options_.tls_client_ca.empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(tls_.client_authorities,
                        ReadSmallFile(options_.tls_client_ca, "--tls-client-ca"));
  return WithContext("--tls-client-ca", CertificatesIn(tls_.client_authorities).status());
}

absl::StatusOr<TlsSettings> Guard::ReadOwnCertificate() const {
  TlsSettings tls;
  ABSL_ASSIGN_OR_RETURN(tls.chain, ReadSmallFile(options_.tls_cert, "--tls-cert"));
  ABSL_ASSIGN_OR_RETURN(tls.key, ReadSmallFile(options_.tls_key, "--tls-key"));
  ABSL_RETURN_IF_ERROR(WithContext("--tls-cert and --tls-key", CheckKeyPair(tls.chain, tls.key)));
  return tls;
}

// Only the authority is kept, so the names can change without harm to any connection file.
absl::StatusOr<TlsSettings> Guard::MakeCertificate() const {
  ABSL_ASSIGN_OR_RETURN(const std::string authority,
                        folder_.ReadOrMake(kAuthorityName, MakeAuthority));
  if (const absl::Status status = CheckKeyPair(authority, authority); !status.ok()) {
    return Error(Reason::kInvalidArgument, folder_.PathOf(kAuthorityName), ": ", status.message(),
                 "; restore it, or delete it and hand out new connection files");
  }
  // Connection files get the first.
  std::vector<std::string> names = {"tensord", "localhost", "127.0.0.1", "::1"};
  if (std::string host = HostName(); IsHostOrAddress(host)) names.push_back(std::move(host));
  names.insert(names.end(), options_.tls_names.begin(), options_.tls_names.end());
  return IssueCertificate(authority, names);
}

absl::Status Guard::LeaveNoteFor(const Listener& listener) const {
  ServerNote note = {DialAddress(listener)};
  if (UsesTls(listener)) {
    ABSL_ASSIGN_OR_RETURN(note.trust, TrustFor(tls_.chain));
  }
  if (!options_.token_file.empty())
    note.token_file = std::filesystem::absolute(options_.token_file);
  return LeaveNote(folder_, note);
}

std::vector<std::string> Guard::Announce(std::span<const Listener> listeners) const {
  std::vector<std::string> lines;
  for (const Listener& listener : listeners) {
    if (!NeedsToken(listener)) continue;
    const bool tls = UsesTls(listener);
    lines.push_back(absl::StrCat(listener.address, " needs a token",
                                 tls ? " and TLS" : ", and does not encrypt it",
                                 tls && !tls_.client_authorities.empty() ? ", mutual" : ""));
  }
  if (lines.empty()) return lines;
  // With tokens and certificates of its user's, the server can do without a data folder.
  const absl::Status noted =
      LeaveNoteFor(*std::ranges::max_element(listeners, {}, &Listener::reach));
  if (!noted.ok()) {
    lines.push_back(absl::StrCat("`tensord credentials` will not work: ", noted.message()));
    return lines;
  }
  lines.push_back(absl::StrCat("for a connection file, run: tensord credentials --data-dir ",
                               ShellWord(std::filesystem::absolute(options_.data_dir)),
                               tokens_.size() > 1 ? " --tenant NAME" : "",
                               tls_.client_authorities.empty() ? "" : " --cert FILE --key FILE",
                               " -o tensord.json"));
  return lines;
}

}  // namespace tensord
