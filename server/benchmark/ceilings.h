#ifndef TENSORD_SERVER_BENCHMARK_CEILINGS_H_
#define TENSORD_SERVER_BENCHMARK_CEILINGS_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "server/benchmark/activity.h"
#include "server/rpc/call.h"

namespace tensord::benchmark {

// As in the schema.
struct Ceilings {
  double copy;
  double copy_at_size;
  double fma;
  bool disturbed;
};

// Whether to measure again a ceiling that was disturbed `age` ago, given what ran beside the op
// that was just timed. Measuring on every call would double the load of a machine that is always
// busy.
bool IsWorthRetrying(std::chrono::nanoseconds age, const Interference& just_now);

// What the devices of one server can do at best. Thread-safe.
class CeilingCache {
 public:
  // For work that moves `bytes` and computes in `fma_dtype`. It measures what it does not know yet,
  // and gives nothing if the server has no room for that.
  Task<absl::StatusOr<std::optional<Ceilings>>> Get(Call& call, Device& device, int64_t bytes,
                                                    DType fma_dtype, const Interference& just_now);

 private:
  struct Entry {
    // The best bytes or operations a nanosecond, by the bytes of the work.
    std::map<int64_t, double> rates;
    bool disturbed = true;
    std::chrono::steady_clock::time_point measured;
  };
  // No dtype stands for the copy.
  using Key = std::pair<const Device*, std::optional<DType>>;

  Task<absl::StatusOr<Entry>> Find(Call& call, Device& device, std::optional<DType> fma_dtype,
                                   const Interference& just_now);

  std::mutex mutex_;
  std::map<Key, Entry> known_;
};

}  // namespace tensord::benchmark

#endif  // TENSORD_SERVER_BENCHMARK_CEILINGS_H_
