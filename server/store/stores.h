#ifndef TENSORD_SERVER_STORE_STORES_H_
#define TENSORD_SERVER_STORE_STORES_H_

#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>

#include "server/store/store.h"

namespace tensord {

// A Store for each tenant, so that no handle can lead to another tenant's tensor. Thread-safe.
class Stores {
 public:
  explicit Stores(MemoryPool& pool) : pool_(pool) {}

  // It lives as long as this does.
  Store& Add();

  // The host's includes the bookkeeping. It does not wait for any store.
  int64_t BytesOn(const DeviceMemory* device) const { return bytes_.On(device); }

  // As in Store, for all of them.
  std::optional<Store::Duration> Sweep();
  void DropCaches(const DeviceMemory* device);

 private:
  MemoryPool& pool_;
  ResidentBytes bytes_;
  std::mutex mutex_;
  std::deque<Store> stores_;
};

}  // namespace tensord

#endif  // TENSORD_SERVER_STORE_STORES_H_
