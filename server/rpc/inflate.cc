#include "server/rpc/inflate.h"

#include <array>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "kernels/core/error.h"

// The toolchain has zlib, which gRPC needs, but not its header. inflateInit2_ checks the version
// and the size of the stream against its own. NOLINTBEGIN(readability-identifier-naming,
// google-runtime-int)
extern "C" {
struct z_stream_s {
  const char* next_in;
  unsigned avail_in;
  unsigned long total_in;
  char* next_out;
  unsigned avail_out;
  unsigned long total_out;
  const char* msg;
  void* state;
  void* zalloc;
  void* zfree;
  void* opaque;
  int data_type;
  unsigned long adler;
  unsigned long reserved;
};
int inflateInit2_(z_stream_s* stream, int window_bits, const char* version, int stream_size);
int inflate(z_stream_s* stream, int flush);
int inflateEnd(z_stream_s* stream);
}
// NOLINTEND(readability-identifier-naming, google-runtime-int)

namespace tensord {
namespace {

constexpr int kOk = 0;
constexpr int kStreamEnd = 1;
constexpr int kNoProgress = -5;
// The largest window, and either kind of header.
constexpr int kAnyStream = 15 + 32;

absl::Status ForEachPiece(const absl::Cord& compressed,
                          absl::FunctionRef<absl::Status(std::string_view)> take) {
  z_stream_s stream{};
  if (inflateInit2_(&stream, kAnyStream, "1", sizeof(stream)) != kOk) {
    return absl::InternalError("zlib could not start");
  }
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::array<char, 32 << 10> piece;
  int result = kOk;
  const auto going = [&] { return result == kOk || result == kNoProgress; };
  for (const std::string_view chunk : compressed.Chunks()) {
    stream.next_in = chunk.data();
    stream.avail_in = static_cast<unsigned>(chunk.size());
    for (bool full = true; going() && full; full = stream.avail_out == 0) {
      stream.next_out = piece.data();
      stream.avail_out = piece.size();
      result = inflate(&stream, /*flush=*/0);
      ABSL_RETURN_IF_ERROR(take({piece.data(), piece.size() - stream.avail_out}));
    }
  }
  if (result == kStreamEnd && stream.total_in == compressed.size()) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "the request is not valid gzip or deflate data");
}

}  // namespace

absl::StatusOr<int64_t> InflatedSize(const absl::Cord& compressed, int64_t limit) {
  int64_t size = 0;
  ABSL_RETURN_IF_ERROR(ForEachPiece(compressed, [&](std::string_view piece) {
    size += std::ssize(piece);
    if (size <= limit) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("the request inflates to over ", FormatBytes(limit), "; use Upload"));
  }));
  return size;
}

absl::StatusOr<absl::Cord> Inflate(const absl::Cord& compressed) {
  absl::Cord bytes;
  ABSL_RETURN_IF_ERROR(ForEachPiece(compressed, [&](std::string_view piece) {
    bytes.Append(std::string(piece));
    return absl::OkStatus();
  }));
  return bytes;
}

}  // namespace tensord
