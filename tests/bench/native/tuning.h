// The settings that make bare gRPC as fast as it gets on loopback.

#ifndef TENSORD_TESTS_BENCH_NATIVE_TUNING_H_
#define TENSORD_TESTS_BENCH_NATIVE_TUNING_H_

#include <grpc/impl/channel_arg_names.h>
#include <malloc.h>

#include <cstdlib>
#include <utility>

namespace tensord::bench {

inline constexpr std::pair<const char*, int> kChannelArguments[] = {
    {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1},
    {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, (1 << 24) - 1},
    {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 64 << 20},
    {GRPC_ARG_HTTP2_BDP_PROBE, 0},
    {GRPC_ARG_ENABLE_RETRIES, 0},
    {GRPC_ARG_ENABLE_CHANNELZ, 0},
    {GRPC_ARG_ENABLE_HTTP_PROXY, 0},
};

// Call before any use of gRPC. Spares each call a thread hop, and each large message fresh pages.
inline void TuneProcess() {
  setenv("GRPC_EXPERIMENTS", "-event_engine_listener,-event_engine_client", /*overwrite=*/0);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 512 << 20);
}

}  // namespace tensord::bench

#endif  // TENSORD_TESTS_BENCH_NATIVE_TUNING_H_
