#include "server/store/stores.h"

#include <algorithm>

namespace tensord {

Store& Stores::Add() {
  const std::scoped_lock lock(mutex_);
  return stores_.emplace_back(pool_, bytes_);
}

std::optional<Store::Duration> Stores::Sweep() {
  const std::scoped_lock lock(mutex_);
  std::optional<Store::Duration> soonest;
  for (Store& store : stores_) {
    if (const auto next = store.Sweep()) soonest = std::min(soonest.value_or(*next), *next);
  }
  return soonest;
}

void Stores::DropCaches(const DeviceMemory* device) {
  const std::scoped_lock lock(mutex_);
  for (Store& store : stores_) store.DropCaches(device);
}

}  // namespace tensord
