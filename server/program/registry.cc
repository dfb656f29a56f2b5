#include "server/program/registry.h"

#include <algorithm>
#include <utility>

#include "kernels/core/error.h"

namespace tensord::program {

using Clock = std::chrono::steady_clock;

std::shared_ptr<const Program> Registry::Find(const Store& tenant, std::string_view id) {
  const Store::Time now = Clock::now();
  const std::scoped_lock lock(mutex_);
  auto& programs = tenants_[&tenant];
  const auto found = programs.find(id);
  if (found == programs.end() || found->second.expiry <= now) return nullptr;
  found->second.expiry = now + lease_;
  return found->second.program;
}

absl::Status Registry::Add(const Store& tenant, const std::string& id,
                           const std::shared_ptr<const Program>& program) {
  const Store::Time now = Clock::now();
  const std::scoped_lock lock(mutex_);
  auto& programs = tenants_[&tenant];
  absl::erase_if(programs, [now](const auto& entry) { return entry.second.expiry <= now; });
  if (programs.size() >= kMostPerTenant && !programs.contains(id)) {
    return Error(Reason::kRegistryFull, kMostPerTenant,
                 " programs are registered, which is the limit; unregister one, or send this one "
                 "with each Run");
  }
  programs.try_emplace(id, program, now + lease_);
  return absl::OkStatus();
}

void Registry::Remove(const Store& tenant, std::string_view id) {
  const std::scoped_lock lock(mutex_);
  tenants_[&tenant].erase(id);
}

std::optional<Store::Duration> Registry::Sweep() {
  const Store::Time now = Clock::now();
  std::optional<Store::Duration> next;
  const std::scoped_lock lock(mutex_);
  for (auto& [tenant, programs] : tenants_) {
    absl::erase_if(programs, [now](const auto& entry) { return entry.second.expiry <= now; });
    for (const auto& [id, entry] : programs) {
      next = std::min(next.value_or(lease_), entry.expiry - now);
    }
  }
  return next;
}

}  // namespace tensord::program
