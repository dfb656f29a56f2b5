#ifndef TENSORD_SERVER_PROGRAM_REGISTRY_H_
#define TENSORD_SERVER_PROGRAM_REGISTRY_H_

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "server/store/store.h"

namespace tensord::program {

struct Program;

// The registered programs of all tenants, each of whom is known by its Store. Every use of a
// program renews its lease. Thread-safe.
class Registry {
 public:
  static constexpr size_t kMostPerTenant = 1024;

  explicit Registry(Store::Duration lease) : lease_(lease) {}

  // Null if there is none.
  std::shared_ptr<const Program> Find(const Store& tenant, std::string_view id);
  // Keeps the program that has this id already, if there is one.
  absl::Status Add(const Store& tenant, const std::string& id,
                   const std::shared_ptr<const Program>& program);
  void Remove(const Store& tenant, std::string_view id);
  // Forgets the programs whose leases have run out, and returns the time until the next may.
  std::optional<Store::Duration> Sweep();

 private:
  struct Entry {
    std::shared_ptr<const Program> program;
    Store::Time expiry;
  };

  const Store::Duration lease_;
  std::mutex mutex_;
  absl::flat_hash_map<const Store*, absl::flat_hash_map<std::string, Entry>> tenants_;
};

}  // namespace tensord::program

#endif  // TENSORD_SERVER_PROGRAM_REGISTRY_H_
