#ifndef TENSORD_SERVER_ACCESS_TOKEN_FILE_H_
#define TENSORD_SERVER_ACCESS_TOKEN_FILE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace tensord {

// Those who call without a token, where that is allowed, and those with the token that the server
// made. No token file can name it.
inline constexpr std::string_view kDefaultTenant;

struct TenantSettings {
  struct Token {
    std::string secret;
    bool read_only = false;
  };

  std::vector<Token> tokens;
  std::optional<int64_t> memory;
  std::optional<double> share;
};

using TokenTable = std::map<std::string, TenantSettings>;

// Each line is TENANT TOKEN [memory=SIZE] [share=WEIGHT] [read-only]. An error gives the line's
// number and none of its words, since any of them may be a token in the wrong place.
absl::StatusOr<TokenTable> ReadTokenFile(const std::string& path);

// The file that holds the token that the server makes: 256 random bits.
absl::StatusOr<std::string> MakeTokenText();
absl::StatusOr<TokenTable> ParseMadeToken(std::string_view text, std::string_view path);

}  // namespace tensord

#endif  // TENSORD_SERVER_ACCESS_TOKEN_FILE_H_
