#ifndef TENSORD_CLIENT_CPP_OPTIONS_H_
#define TENSORD_CLIENT_CPP_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "client/cpp/resident.h"

namespace tensord::inline client {

struct ClientOptions {
  // The path of a connection file, which `tensord credentials` writes. Empty means
  // $TENSORD_CREDENTIALS, if that is set.
  std::string credentials;
  // Replaces the file's token. Empty means $TENSORD_TOKEN, if that is set. With no file, a token
  // turns TLS on, unless the address is loopback or a Unix socket.
  std::string token;
  // How long Connect waits for a server that neither answers nor refuses.
  absl::Duration connect_timeout = absl::Seconds(10);
  // Operands, or results, that are larger than this in all travel in streams.
  int64_t max_inline_bytes = int64_t{4} << 20;
  // How long a lone blocking call may poll for its answer before it sleeps. Zero never polls.
  // It applies only when $GRPC_EXPERIMENTS has -event_engine_client.
  absl::Duration spin = absl::Microseconds(250);
  // Cancels Connect from another thread.
  std::stop_token stop;
};

// How far one streamed tensor has come.
struct Progress {
  bool uploading = false;
  int64_t bytes_done = 0;
  int64_t bytes_total = 0;
};

// A resident tensor to overwrite.
struct Target {
  Resident tensor;
  // The call fails with ABORTED unless the tensor has this version.
  std::optional<int64_t> if_version;
};

enum class CallPriority : uint8_t { kLow, kNormal, kHigh };

// Ops read all of these. Put reads all but `keep`, `priority`, `allow_tf32` and `merge`; other
// calls read the last three.
struct CallOptions {
  // "auto" (also when empty), "cpu" or "cuda:N".
  std::string device;
  // Whether results stay on the server. By default they do when an operand is resident.
  std::optional<bool> keep;
  // Tensors to overwrite, one for each result, which the call then returns.
  std::vector<Target> out;
  CallPriority priority = CallPriority::kNormal;
  // Lets a GPU round the factors of float32 and complex64 products to 10 bits, for speed.
  bool allow_tf32 = false;
  // Lets a Search or a matrix-vector product share a pass with concurrent calls.
  bool merge = true;
  // The lease of kept results. The default is the server's.
  std::optional<absl::Duration> lease;
  // Handles for kept results, one for each. The default is random ones.
  std::vector<std::string> handles;

  // For the whole call, with its transfers.
  absl::Duration timeout = absl::InfiniteDuration();
  // Cancels the call from another thread.
  std::stop_token stop;
  // Called after each chunk of a streamed tensor, on the thread that moves it.
  std::function<void(const Progress&)> progress;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_OPTIONS_H_
