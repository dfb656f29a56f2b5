#ifndef TENSORD_CLIENT_CPP_RESIDENT_H_
#define TENSORD_CLIENT_CPP_RESIDENT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "kernels/core/dtype.h"
#include "kernels/core/shape.h"
#include "kernels/core/tensor.h"

namespace tensord::inline client {

class LeaseKeeper;

enum class Storage : uint8_t { kDense, kCoo, kCsr };

Storage StorageOf(const Tensor& tensor);

// "dense", "coo" or "csr".
std::string_view StorageName(Storage storage);

// What the server says about a resident tensor.
struct ResidentInfo {
  std::string handle;
  DType dtype = DType::kFloat64;
  Shape shape;
  Storage storage = Storage::kDense;
  // The stored entries of a sparse tensor.
  int64_t nnz = 0;
  int64_t size_bytes = 0;
  // 1 when created; each write adds 1.
  int64_t version = 0;
  std::string device;
  absl::Duration lease;
};

// A tensor on the server. Copies share it: its lease is renewed in the background while any of them
// lives, and it is released when the last is dropped. It may outlive its Client. Thread-safe.
class Resident {
 public:
  // Names a tensor that someone else looks after: nothing is checked, renewed or released, and
  // info() has only the handle. Client::Adopt takes a tensor over.
  static Resident Unowned(std::string handle);

  // For the library. With a keeper, the result owns the tensor.
  Resident(ResidentInfo info, std::shared_ptr<LeaseKeeper> keeper);

  // No moves, so that there is no empty state.
  Resident(const Resident&) = default;
  Resident& operator=(const Resident&) = default;

  const std::string& handle() const;

  // As of the last call that made this object or wrote through it. Client::Describe asks afresh.
  ResidentInfo info() const;

  // Leaves the tensor on the server until someone releases it or its lease runs out, and returns
  // its handle. This object and its copies still name it.
  std::string Detach() const;

  // For the library: records a write.
  void Update(const ResidentInfo& info) const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_RESIDENT_H_
