#include "client/cpp/endpoint.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "codec/encoding.h"
#include "kernels/core/error.h"
#include "nlohmann/json.hpp"

// No message here may quote the file's content, or a token.

namespace tensord::inline client {
namespace {

using Json = nlohmann::json;

constexpr int kFormat = 1;
constexpr size_t kMostFileBytes = size_t{1} << 20;
constexpr std::string_view kWriteAnew = "; write it with `tensord credentials -o FILE`";

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return Error(Reason::kInvalidArgument, parts...);
}

std::string_view OrVariable(std::string_view given, const char* variable) {
  const char* value = std::getenv(variable);
  return given.empty() && value != nullptr ? value : given;
}

bool IsUnixSocket(std::string_view address) {
  return address.starts_with("unix:") || address.starts_with("unix-abstract:");
}

// Errors quote a path, so secrets in its place must be caught first.
bool IsFileContent(std::string_view path) {
  const bool is_json = absl::StrContains(path, "{") && absl::StrContains(path, "token") &&
                       absl::StrContains(path, ":");
  return is_json || absl::StrContains(path, "-----BEGIN ");
}

absl::StatusOr<std::string> ReadText(const std::string& path) {
  const auto failure = [] {
    return Invalid("it cannot be read (", std::generic_category().message(errno),
                   "); check the path and its permissions");
  };
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return failure();
  const absl::Cleanup close = [file] { std::fclose(file); };
  std::string text(kMostFileBytes + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file));
  if (std::ferror(file) != 0) return failure();
  if (text.size() > kMostFileBytes) return Invalid("it is over 1 MiB", kWriteAnew);
  return text;
}

absl::StatusOr<Json> ParseJson(std::string_view text) {
  if (absl::StripAsciiWhitespace(text).empty()) return Invalid("it is empty", kWriteAnew);
  ABSL_RETURN_IF_ERROR(RefuseUtf16(text));
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    const auto line = 1 + std::ranges::count(text.substr(0, error.byte - 1), '\n');
    return Invalid("line ", line, " is not valid JSON", kWriteAnew);
  } catch (const Json::exception&) {
    return Invalid("it is not valid JSON", kWriteAnew);
  }
}

absl::StatusOr<std::string> ReadString(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return "";
  if (!found->is_string()) return Invalid("\"", key, "\" must be a string");
  return found->get<std::string>();
}

absl::StatusOr<std::string> ReadLine(const Json& object, const char* key) {
  ABSL_ASSIGN_OR_RETURN(std::string text, ReadString(object, key));
  if (std::ranges::none_of(text, absl::ascii_iscntrl)) return text;
  return Invalid("\"", key, "\" must be one line of text");
}

absl::StatusOr<std::string> ReadPem(const Json& tls, const char* key) {
  ABSL_ASSIGN_OR_RETURN(std::string text, ReadString(tls, key));
  if (!tls.contains(key) || absl::StrContains(text, "-----BEGIN ")) return text;
  return Invalid("\"", key, "\" must be the PEM text itself, from -----BEGIN on");
}

absl::StatusOr<Endpoint::Tls> ReadTls(const Json& json) {
  if (!json.is_object()) return Invalid(R"("tls" must be an object, or left out for plain text)");
  Endpoint::Tls tls;
  ABSL_ASSIGN_OR_RETURN(tls.ca, ReadPem(json, "ca"));
  ABSL_ASSIGN_OR_RETURN(tls.name, ReadLine(json, "name"));
  ABSL_ASSIGN_OR_RETURN(tls.cert, ReadPem(json, "cert"));
  ABSL_ASSIGN_OR_RETURN(tls.key, ReadPem(json, "key"));
  if (tls.cert.empty() == tls.key.empty()) return tls;
  return Invalid(R"(mutual TLS needs both "cert" and "key")");
}

absl::Status ReadConnectionFile(Endpoint& endpoint) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadText(endpoint.file));
  ABSL_ASSIGN_OR_RETURN(const Json json, ParseJson(text));
  const auto format = json.find("format");
  if (format == json.end() || !format->is_number() || *format < kFormat) {
    return Invalid(R"(it lacks "format": )", kFormat, kWriteAnew);
  }
  if (*format > kFormat) return Invalid("its format is newer than this client; upgrade the client");
  // A misspelled "tls" would send the token in clear text.
  const size_t known = 1 + json.count("address") + json.count("token") + json.count("tls");
  if (json.size() > known) {
    return Invalid(R"(it has a key other than "format", "address", "token" and "tls")");
  }
  ABSL_ASSIGN_OR_RETURN(endpoint.address, ReadLine(json, "address"));
  ABSL_ASSIGN_OR_RETURN(endpoint.token, ReadString(json, "token"));
  if (json.contains("tls")) {
    ABSL_ASSIGN_OR_RETURN(endpoint.tls, ReadTls(json["tls"]));
  }
  return absl::OkStatus();
}

absl::Status ChooseToken(const ClientOptions& options, Endpoint& endpoint) {
  endpoint.token_source = endpoint.file;
  if (const std::string_view token = OrVariable(options.token, "TENSORD_TOKEN"); !token.empty()) {
    endpoint.token = token;
    endpoint.token_source = options.token.empty() ? "$TENSORD_TOKEN" : "ClientOptions::token";
  }
  absl::StripAsciiWhitespace(&endpoint.token);
  // gRPC aborts the process on a header that is not ASCII.
  if (std::ranges::all_of(endpoint.token, absl::ascii_isgraph)) return absl::OkStatus();
  return Invalid("the token from ", endpoint.token_source,
                 " has a space, or a character that is not printable ASCII; give the token alone");
}

}  // namespace

absl::StatusOr<Endpoint> ResolveEndpoint(std::string_view address, const ClientOptions& options) {
  Endpoint endpoint = {.file = std::string(OrVariable(options.credentials, "TENSORD_CREDENTIALS"))};
  if (IsFileContent(endpoint.file)) {
    return Invalid("the credentials must be the path of a connection file, not its content");
  }
  if (!endpoint.file.empty()) {
    ABSL_RETURN_IF_ERROR(
        WithContext("connection file " + endpoint.file, ReadConnectionFile(endpoint)));
  }
  address = OrVariable(address, "TENSORD_ADDRESS");
  if (!address.empty()) endpoint.address = address;
  if (endpoint.address.empty()) endpoint.address = "localhost:50051";
  ABSL_RETURN_IF_ERROR(ChooseToken(options, endpoint));
  if (IsUnixSocket(endpoint.address)) {
    endpoint.tls.reset();
  } else if (endpoint.file.empty() && !endpoint.token.empty() &&
             !IsLocalAddress(endpoint.address)) {
    endpoint.tls.emplace();
  }
  return endpoint;
}

bool IsLocalAddress(std::string_view address) {
  if (IsUnixSocket(address)) return true;
  const size_t colon = address.find_last_not_of("0123456789");
  const bool has_port = colon != std::string_view::npos && address[colon] == ':';
  const std::string host = absl::AsciiStrToLower(has_port ? address.substr(0, colon) : address);
  in_addr parsed = {};
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &parsed) == 1);
}

}  // namespace tensord::inline client
