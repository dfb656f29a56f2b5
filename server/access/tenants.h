#ifndef TENSORD_SERVER_ACCESS_TENANTS_H_
#define TENSORD_SERVER_ACCESS_TENANTS_H_

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "server/access/token_file.h"
#include "server/schedule/caller.h"
#include "server/store/stores.h"

namespace tensord {

// Who is calling, and what they may do. What it refers to lasts as long as the server.
struct Grant {
  std::string_view tenant;
  Store* store = nullptr;
  bool read_only = false;
  // Left out, each connection is a caller of its own.
  std::optional<Caller> caller;
};

// Finds the tenant of a token. Thread-safe.
class Tenants {
 public:
  explicit Tenants(Stores& stores);

  // For calls that need no token.
  const Grant& anyone() const { return anyone_; }

  // From now on these tokens alone are good. A tenant that is left out keeps its tensors until
  // their leases end.
  void SetTokens(const TokenTable& table);

  // `header` is the value of `authorization`, and empty if the call has none.
  absl::StatusOr<Grant> Authenticate(std::string_view header) const;

 private:
  // Its time does not show how much of a guess was right.
  struct SameSecret {
    using is_transparent = void;
    bool operator()(std::string_view a, std::string_view b) const;
  };

  Grant GrantOf(std::string_view tenant);

  Stores& stores_;
  mutable std::mutex mutex_;
  std::map<std::string, Store*> by_name_;
  absl::flat_hash_map<std::string, Grant, absl::DefaultHashContainerHash<std::string>, SameSecret>
      by_token_;
  // Odd, and so never the key of a connection, which is an address.
  Caller::Key last_key_ = 1;
  const Grant anyone_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_ACCESS_TENANTS_H_
