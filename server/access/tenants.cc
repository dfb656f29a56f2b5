#include "server/access/tenants.h"

#include <openssl/crypto.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "kernels/core/error.h"

namespace tensord {

bool Tenants::SameSecret::operator()(std::string_view a, std::string_view b) const {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

Tenants::Tenants(Stores& stores) : stores_(stores), anyone_(GrantOf(kDefaultTenant)) {}

Grant Tenants::GrantOf(std::string_view tenant) {
  auto& [name, store] = *by_name_.try_emplace(std::string(tenant)).first;
  if (store == nullptr) store = &stores_.Add();
  return {name, store};
}

void Tenants::SetTokens(const TokenTable& table) {
  const std::scoped_lock lock(mutex_);
  by_token_.clear();
  for (const auto& [name, settings] : table) {
    Grant grant = GrantOf(name);
    grant.store->quota().set_limit(settings.memory.value_or(Quota::kNone));
    // A new key, because calls that wait under the old one may have another weight.
    if (name != kDefaultTenant) grant.caller = {last_key_ += 2, settings.share.value_or(1)};
    for (const TenantSettings::Token& token : settings.tokens) {
      grant.read_only = token.read_only;
      by_token_[token.secret] = grant;
    }
  }
}

absl::StatusOr<Grant> Tenants::Authenticate(std::string_view header) const {
  constexpr std::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(header, kScheme)) {
    return Error(Reason::kBadToken,
                 "this server needs a token, in the header \"authorization: Bearer TOKEN\"");
  }
  const std::scoped_lock lock(mutex_);
  const auto found = by_token_.find(absl::StripAsciiWhitespace(header.substr(kScheme.size())));
  if (found != by_token_.end()) return found->second;
  return Error(Reason::kBadToken, "this server does not know that token");
}

}  // namespace tensord
