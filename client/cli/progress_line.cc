#include "client/cli/progress_line.h"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include "absl/strings/str_format.h"
#include "kernels/core/error.h"

namespace tensord::cli {
namespace {

constexpr std::chrono::milliseconds kRedrawEvery(200);
// A transfer of this size is shown from its start, and a smaller one once it has proved slow.
constexpr int64_t kLongTransfer = int64_t{64} << 20;
constexpr char kClearLine[] = "\r\x1b[K";

}  // namespace

void ProgressLine::Update(const Progress& progress) {
  if (progress.bytes_done == progress.bytes_total) {
    transferring_ = false;
    Erase();
    return;
  }
  const Clock::time_point now = Clock::now();
  if (!std::exchange(transferring_, true)) {
    started_at_ = now;
    draw_at_ = progress.bytes_total < kLongTransfer ? now + kRedrawEvery : now;
  }
  if (now < draw_at_ || isatty(STDERR_FILENO) == 0) return;
  draw_at_ = now + kRedrawEvery;
  drawn_ = true;
  const auto done = static_cast<double>(progress.bytes_done);
  const double seconds = std::chrono::duration<double>(now - started_at_).count();
  absl::FPrintF(stderr, "%s%s %3.0f%%  %s of %s", kClearLine,
                progress.uploading ? "uploading" : "downloading", 100 * done / progress.bytes_total,
                FormatBytes(progress.bytes_done), FormatBytes(progress.bytes_total));
  if (seconds > 0)
    absl::FPrintF(stderr, "  %s/s", FormatBytes(static_cast<int64_t>(done / seconds)));
}

void ProgressLine::Erase() {
  if (std::exchange(drawn_, false)) std::fputs(kClearLine, stderr);
}

}  // namespace tensord::cli
