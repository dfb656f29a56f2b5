#ifndef TENSORD_CODEC_TRANSPORT_H_
#define TENSORD_CODEC_TRANSPORT_H_

// The gRPC settings and limits that the server and the C++ client share.

#include <cstdint>
#include <span>

namespace tensord {

inline constexpr int64_t kMaxRequestBytes = int64_t{64} << 20;

// Leaves room under the 4 MiB that gRPC clients accept by default.
inline constexpr int64_t kDefaultMaxInlineBytes = (int64_t{4} << 20) - 1024;

struct ChannelSetting {
  const char* name;
  int value;
};

// Integer channel arguments that make bulk transfer fast, for either end. Message size limits are
// not among them.
std::span<const ChannelSetting> ChannelTuning();

// Sets gRPC's experiments, unless the environment already does, quiets its logs, and stops malloc
// from returning message buffers to the system after each call. It affects the whole process, so
// only a main() may call it: first, before any thread starts.
void TuneProcess();

}  // namespace tensord

#endif  // TENSORD_CODEC_TRANSPORT_H_
