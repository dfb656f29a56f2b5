#include "client/cpp/resident.h"

#include <array>
#include <mutex>
#include <utility>

#include "client/cpp/internal/lease_keeper.h"

namespace tensord::inline client {

Storage StorageOf(const Tensor& tensor) {
  const auto* sparse = std::get_if<Sparse>(&tensor);
  if (sparse == nullptr) return Storage::kDense;
  return sparse->is_csr() ? Storage::kCsr : Storage::kCoo;
}

std::string_view StorageName(Storage storage) {
  constexpr std::array kNames = {"dense", "coo", "csr"};
  return kNames[static_cast<size_t>(storage)];
}

struct Resident::State {
  State(ResidentInfo first_info, std::shared_ptr<LeaseKeeper> lease_keeper)
      : handle(first_info.handle),
        keeper(std::move(lease_keeper)),
        ticket(keeper ? keeper->Hold(handle, first_info.lease) : 0),
        info(std::move(first_info)) {}

  ~State() {
    if (keeper) keeper->Drop(handle, ticket, info.size_bytes);
  }

  const std::string handle;
  const std::shared_ptr<LeaseKeeper> keeper;
  const LeaseKeeper::Ticket ticket;
  std::mutex mutex;
  ResidentInfo info;
};

Resident Resident::Unowned(std::string handle) { return {{.handle = std::move(handle)}, nullptr}; }

Resident::Resident(ResidentInfo info, std::shared_ptr<LeaseKeeper> keeper)
    : state_(std::make_shared<State>(std::move(info), std::move(keeper))) {}

const std::string& Resident::handle() const { return state_->handle; }

ResidentInfo Resident::info() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->info;
}

std::string Resident::Detach() const {
  if (state_->keeper) state_->keeper->Forget(handle());
  return handle();
}

void Resident::Update(const ResidentInfo& info) const {
  const std::scoped_lock lock(state_->mutex);
  // The answers to concurrent writes may arrive in any order.
  if (info.version > state_->info.version) state_->info = info;
}

}  // namespace tensord::inline client
