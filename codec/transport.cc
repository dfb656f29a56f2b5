#include "codec/transport.h"

#include <grpc/impl/channel_arg_names.h>
#include <malloc.h>

#include <array>
#include <cstdlib>

namespace tensord {

std::span<const ChannelSetting> ChannelTuning() {
  static constexpr auto kSettings = std::to_array<ChannelSetting>({
      {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20},
      // A fixed window, since the pings that would size it slow small calls.
      {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 16 << 20},
      {GRPC_ARG_HTTP2_BDP_PROBE, 0},
      {GRPC_ARG_ENABLE_CHANNELZ, 0},
  });
  return kSettings;
}

void TuneProcess() {
  // The EventEngine transport adds a thread hop to every message.
  setenv("GRPC_EXPERIMENTS", "-event_engine_client,-event_engine_listener", /*overwrite=*/0);
  // Whatever fails also comes back as a status, which says it better.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
}

}  // namespace tensord
