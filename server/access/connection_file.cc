#include "server/access/connection_file.h"

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "nlohmann/json.hpp"
#include "server/access/token_file.h"

namespace tensord {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;
// It is a connection file with the token's file in place of the token.
constexpr char kNoteName[] = "server.json";

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return Error(Reason::kInvalidArgument, parts...);
}

absl::StatusOr<std::string> TextOf(const Json& json) try {
  return json.dump(2) + "\n";
} catch (const Json::type_error&) {
  return Invalid("an address, a path or a key is not UTF-8");
}

absl::StatusOr<Json> ReadNote(const SecretsFolder& folder, std::string_view data_dir) {
  const std::string path = folder.PathOf(kNoteName);
  const absl::StatusOr<std::string> text = ReadSmallFile(path);
  if (absl::IsNotFound(text.status())) {
    return Invalid("no server that needs a token has started with the data folder \"", data_dir,
                   "\"; start one first, or give its --data-dir");
  }
  ABSL_RETURN_IF_ERROR(text.status());
  Json note = Json::parse(*text, nullptr, /*allow_exceptions=*/false);
  if (note.is_object() && note["format"] == kFormat && note["token_file"].is_string() &&
      note.value("tls", Json::object()).is_object()) {
    return note;
  }
  return Invalid(path, " is damaged or from a later version; restart the server to write it again");
}

absl::StatusOr<TokenTable> ReadTokens(const SecretsFolder& folder, const std::string& token_file) {
  if (!token_file.empty()) return ReadTokenFile(token_file);
  const std::string path = folder.PathOf(kMadeTokenName);
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
  return ParseMadeToken(text, path);
}

absl::StatusOr<std::string> ChooseToken(const TokenTable& table, std::string_view token_file,
                                        const CredentialsOptions& options) {
  if (token_file.empty() && (!options.tenant.empty() || options.read_only)) {
    return Invalid("the server has no --token-file, and so no tenants or read-only tokens");
  }
  if (options.tenant.empty() && table.size() > 1) {
    return Invalid(token_file, " has ", table.size(), " tenants; choose one with --tenant");
  }
  const auto tenant = options.tenant.empty() ? table.begin() : table.find(options.tenant);
  if (tenant == table.end()) return Invalid(token_file, " has no such tenant");
  const auto& tokens = tenant->second.tokens;
  const auto token =
      std::ranges::find(tokens, options.read_only, &TenantSettings::Token::read_only);
  if (token != tokens.end()) return token->secret;
  if (options.read_only) return Invalid(token_file, " has no read-only token for that tenant");
  return tokens.front().secret;
}

absl::StatusOr<std::string> ReadCertificates(const std::string& path, std::string_view flag) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path, flag));
  absl::StatusOr<std::string> certificates = CertificatesIn(text);
  ABSL_RETURN_IF_ERROR(WithContext(path, certificates.status()));
  return certificates;
}

absl::Status AddClientTls(const CredentialsOptions& options, Json& tls) {
  if (!options.ca.empty()) {
    ABSL_ASSIGN_OR_RETURN(tls["ca"], ReadCertificates(options.ca, "--ca"));
  }
  if (options.cert.empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const std::string chain, ReadCertificates(options.cert, "--cert"));
  ABSL_ASSIGN_OR_RETURN(const std::string key, ReadSmallFile(options.key, "--key"));
  tls["cert"] = chain;
  tls["key"] = key;
  return WithContext("--cert and --key", CheckKeyPair(chain, key));
}

}  // namespace

absl::Status LeaveNote(const SecretsFolder& folder, const ServerNote& note) {
  Json json = {{"format", kFormat}, {"address", note.address}, {"token_file", note.token_file}};
  if (note.trust) {
    Json& tls = json["tls"] = Json::object();
    if (!note.trust->root.empty()) tls["ca"] = note.trust->root;
    if (!note.trust->name.empty()) tls["name"] = note.trust->name;
  }
  ABSL_ASSIGN_OR_RETURN(const std::string text, TextOf(json));
  // A folder that is mounted read-only may hold it already.
  if (ReadSmallFile(folder.PathOf(kNoteName)).value_or("") == text) return absl::OkStatus();
  return folder.Replace(kNoteName, text);
}

absl::StatusOr<std::string> MakeConnectionFile(const CredentialsOptions& options) {
  const SecretsFolder folder(options.data_dir);
  ABSL_ASSIGN_OR_RETURN(Json file, ReadNote(folder, options.data_dir));
  const auto token_file = file["token_file"].get<std::string>();
  file.erase("token_file");
  ABSL_ASSIGN_OR_RETURN(const TokenTable table, ReadTokens(folder, token_file));
  ABSL_ASSIGN_OR_RETURN(file["token"], ChooseToken(table, token_file, options));
  if (!options.address.empty()) file["address"] = options.address;
  // With --ca and a plain server, a proxy in front of it does the TLS.
  if (!options.ca.empty() || !options.cert.empty()) {
    ABSL_RETURN_IF_ERROR(AddClientTls(options, file["tls"]));
  }
  return TextOf(file);
}

}  // namespace tensord
