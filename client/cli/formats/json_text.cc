#include "client/cli/formats/json_text.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "client/cli/errors.h"
#include "client/cli/formats/numbers.h"
#include "nlohmann/json.hpp"

namespace tensord::cli {
namespace {

constexpr size_t kMaxDepth = kMaxRank + 8;

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '+' || c == '-' || c == '.'; }

// Whether the JSON parser can be left to read `word`: it will get it exactly, or refuse it.
bool IsPlainWord(std::string_view word) {
  constexpr size_t kSafeDigits = 18;
  if (word == "true" || word == "false" || word == "null") return true;
  word = absl::StripPrefix(word, "-");
  if (word.empty() || !absl::ascii_isdigit(word.front()) || !absl::ascii_isdigit(word.back())) {
    return false;
  }
  const size_t mark = word.find_first_of(".eE");
  if (mark == std::string_view::npos) return word.size() <= kSafeDigits;
  return word[mark] != '.' || absl::ascii_isdigit(word[mark + 1]);
}

// The string that starts `text`, with its quotes.
std::string_view LeadingString(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return text.substr(0, end + 1);
}

absl::StatusOr<std::string> ToStrictJson(std::string_view text) {
  std::string strict;
  strict.reserve(text.size());
  // The keys seen in each open list or object.
  std::vector<std::set<std::string_view>> open;
  std::string_view last_string;
  while (!text.empty()) {
    const char first = text.front();
    std::string_view token = text.substr(0, 1);
    bool needs_quotes = false;
    if (first == '"') {
      token = last_string = LeadingString(text);
    } else if (IsWordCharacter(first)) {
      token = text.substr(0, std::ranges::find_if_not(text, IsWordCharacter) - text.begin());
      needs_quotes = !IsPlainWord(token);
      last_string = token;
    } else if (first == '[' || first == '{') {
      open.emplace_back();
      if (open.size() > kMaxDepth)
        return Invalid("nested too deeply; the highest rank is ", kMaxRank);
    } else if (!open.empty() && (first == ']' || first == '}')) {
      open.pop_back();
    } else if (!open.empty() && first == ':') {
      const std::string_view key = absl::StripSuffix(absl::StripPrefix(last_string, "\""), "\"");
      if (!open.back().insert(key).second) return Invalid("the key ", Quoted(key), " is repeated");
    } else if (first == '\0') {
      // The parser would take it for the end.
      return Invalid("not valid JSON: it has a zero byte");
    }
    needs_quotes ? absl::StrAppend(&strict, "\"", token, "\"") : absl::StrAppend(&strict, token);
    text.remove_prefix(token.size());
  }
  return strict;
}

}  // namespace

absl::StatusOr<Json> ParseJson(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const std::string strict, ToStrictJson(text));
  try {
    return Json::parse(strict);
  } catch (const Json::exception& error) {
    constexpr size_t kLongest = 200;
    const std::string_view what = error.what();
    return Invalid("not valid JSON: ", what.substr(what.find("] ") + 2, kLongest));
  }
}

absl::StatusOr<Shape> SizesFromJson(const Json& list) {
  if (!list.is_array()) return Invalid("expected a list of sizes, but got ", list.type_name());
  Shape sizes;
  for (const Json& item : list) {
    std::optional<int64_t> size;
    if (item.is_number_integer()) size = item.get<int64_t>();
    if (item.is_number_float()) size = ParseInt(absl::StripSuffix(item.dump(), ".0"));
    if (item.is_string()) size = ParseInt(item.get_ref<const std::string&>());
    if (!size || *size < 0) return Invalid("a size must be a whole number from 0 to 2^63 - 1");
    sizes.push_back(*size);
  }
  return sizes;
}

std::string JsonQuoted(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tensord::cli
