#include "server/access/token_file.h"

#include <algorithm>
#include <span>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kernels/core/error.h"
#include "server/access/private_files.h"
#include "server/sizes.h"
#include "server/store/handle.h"

namespace tensord {
namespace {

constexpr size_t kShortestToken = 16;
// gRPC refuses long headers.
constexpr size_t kLongestToken = 4096;
constexpr size_t kLongestName = 64;
constexpr int64_t kLeastQuota = int64_t{1} << 20;
constexpr double kLeastShare = 0.01;
constexpr double kGreatestShare = 100;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return Error(Reason::kInvalidArgument, parts...);
}

bool IsToken(std::string_view word) {
  return word.size() >= kShortestToken && word.size() <= kLongestToken &&
         std::ranges::all_of(word, absl::ascii_isgraph);
}

bool IsName(std::string_view word) {
  const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  return word.size() <= kLongestName && std::ranges::all_of(word, allowed);
}

template <typename T>
absl::Status Set(std::optional<T>& setting, T value, std::string_view name) {
  if (setting.value_or(value) != value) {
    return Invalid("the tenant already has another ", name, ", which all its tokens share");
  }
  setting = value;
  return absl::OkStatus();
}

absl::Status ParseSetting(std::string_view word, TenantSettings& tenant) {
  if (word == "read-only") {
    tenant.tokens.back().read_only = true;
    return absl::OkStatus();
  }
  if (absl::ConsumePrefix(&word, "memory=")) {
    const int64_t bytes = ParseSize(word).value_or(0);
    if (bytes < kLeastQuota) return Invalid("memory= takes a size of 1MiB or more, such as 8GiB");
    return Set(tenant.memory, bytes, "memory");
  }
  if (absl::ConsumePrefix(&word, "share=")) {
    double share = 0;
    if (!absl::SimpleAtod(word, &share) || !(share >= kLeastShare && share <= kGreatestShare)) {
      return Invalid("share= takes a number from ", kLeastShare, " to ", kGreatestShare);
    }
    return Set(tenant.share, share, "share");
  }
  return Invalid("only memory=SIZE, share=WEIGHT and read-only may follow the token");
}

absl::Status ParseLine(std::span<const std::string_view> words, TokenTable& table) {
  if (words.size() < 2 || !IsName(words[0])) {
    return Invalid("write TENANT TOKEN, where the tenant's name has up to ", kLongestName,
                   " letters, digits, - and _");
  }
  // A setting that stands where the token was left out would be an easy one to guess.
  if (!IsToken(words[1]) || words[1].starts_with("memory=") || words[1].starts_with("share=")) {
    return Invalid("the second word must be a token of ", kShortestToken, " to ", kLongestToken,
                   " ASCII characters; `openssl rand -hex 32` makes one");
  }
  TenantSettings& tenant = table[std::string(words[0])];
  tenant.tokens.push_back({std::string(words[1])});
  for (const std::string_view word : words.subspan(2)) {
    ABSL_RETURN_IF_ERROR(ParseSetting(word, tenant));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TokenTable> ReadTokenFile(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path, "--token-file"));
  TokenTable table;
  absl::flat_hash_set<std::string_view> tokens;
  int number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    const std::string place = absl::StrCat(path, ", line ", ++number);
    std::vector<std::string_view> words =
        absl::StrSplit(line, absl::ByAsciiWhitespace(), absl::SkipEmpty());
    const auto starts_comment = [](std::string_view word) { return word.starts_with('#'); };
    words.erase(std::ranges::find_if(words, starts_comment), words.end());
    if (words.empty()) continue;
    ABSL_RETURN_IF_ERROR(WithContext(place, ParseLine(words, table)));
    if (!tokens.insert(words[1]).second) return Invalid(place, ": an earlier line has this token");
  }
  return table;
}

absl::StatusOr<std::string> MakeTokenText() {
  return absl::StrCat(RandomHandle(), RandomHandle(), "\n");
}

absl::StatusOr<TokenTable> ParseMadeToken(std::string_view text, std::string_view path) {
  const std::string_view token = absl::StripAsciiWhitespace(text);
  if (!IsToken(token)) {
    return Invalid(path, " does not hold one token; restore it, or delete it to get a new one");
  }
  TokenTable table;
  table[std::string(kDefaultTenant)].tokens.push_back({std::string(token)});
  return table;
}

}  // namespace tensord
