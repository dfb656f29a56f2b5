#ifndef TENSORD_SERVER_BENCHMARK_CEILINGS_H_
#define TENSORD_SERVER_BENCHMARK_CEILINGS_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "server/rpc/call.h"

namespace tensord::benchmark {

// As in the schema.
struct Ceilings {
  double copy;
  double copy_at_size;
  double fma;
  bool disturbed;
};

// What the devices of one server can do at best. Thread-safe.
class CeilingCache {
 public:
  // For work that moves `bytes` and computes in `fma_dtype`. It measures what it does not know yet,
  // and gives nothing if there is no memory for that.
  Task<absl::StatusOr<std::optional<Ceilings>>> Get(Call& call, Device& device, int64_t bytes,
                                                    DType fma_dtype);

 private:
  // The best bytes or operations a nanosecond, by the bytes of the work.
  using Rates = std::map<int64_t, double>;
  // No dtype stands for the copy.
  using Key = std::pair<const Device*, std::optional<DType>>;

  // Sets `disturbed` if they were, and then does not keep them.
  Task<absl::StatusOr<Rates>> RatesOf(Call& call, Device& device, std::optional<DType> fma_dtype,
                                      bool& disturbed);

  std::mutex mutex_;
  std::map<Key, Rates> known_;
};

}  // namespace tensord::benchmark

#endif  // TENSORD_SERVER_BENCHMARK_CEILINGS_H_
