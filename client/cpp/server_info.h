#ifndef TENSORD_CLIENT_CPP_SERVER_INFO_H_
#define TENSORD_CLIENT_CPP_SERVER_INFO_H_

// What a server says about itself; proto/tensord/v1/admin_service.proto describes each field.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "kernels/core/dtype.h"

namespace tensord::inline client {

struct OpSupport {
  std::string name;
  std::vector<DType> dtypes;
  std::vector<std::string> devices;
};

struct ServerInfo {
  struct Device {
    std::string name;
    std::string description;
    int threads = 0;
    int64_t memory_limit_bytes = 0;
    int64_t memory_used_bytes = 0;
    int64_t memory_pooled_bytes = 0;
    int64_t memory_peak_bytes = 0;
    int64_t running_calls = 0;
    int64_t waiting_calls = 0;
  };
  struct Tenant {
    std::string name;
    bool read_only = false;
    // 0 if there is none.
    int64_t memory_quota_bytes = 0;
    int64_t resident_bytes = 0;
  };
  struct UnusableDevice {
    std::string name;
    std::string reason;
  };

  std::string version;
  std::vector<Device> devices;
  int64_t resident_tensors = 0;
  absl::Duration uptime;
  int64_t max_request_bytes = 0;
  absl::Duration default_lease;
  std::vector<UnusableDevice> unusable_devices;
  // The caller's, if the server has a token file.
  std::optional<Tenant> tenant;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_SERVER_INFO_H_
