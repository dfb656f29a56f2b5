#include "kernels/cpu/context.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/cpu/fork_join.h"

namespace tensord::cpu {
namespace {

// A worker's stretch of the pieces. The same worker gets the same stretch in the next loop, whose
// data is then in its own cache. Workers that finish early take from the far end.
class alignas(64) Share {
 public:
  void Assign(int64_t begin, int64_t end) {
    begin_ = begin;
    end_ = end;
    left_.store(end - begin, std::memory_order_relaxed);
  }

  std::optional<int64_t> Take(bool own) {
    if (left_.fetch_sub(1, std::memory_order_relaxed) <= 0) return std::nullopt;
    return own ? begin_++ : end_.fetch_sub(1, std::memory_order_relaxed) - 1;
  }

 private:
  int64_t begin_ = 0;
  std::atomic<int64_t> end_ = 0;
  std::atomic<int64_t> left_ = 0;
};

}  // namespace

absl::Status Context::status() const { return cancelled() ? CallCancelled() : absl::OkStatus(); }

absl::Status Context::ForEachPiece(int64_t pieces, int workers,
                                   absl::FunctionRef<void(int64_t, int)> run) const {
  workers = static_cast<int>(std::min<int64_t>(pieces, workers));
  if (workers <= 1) {
    for (int64_t piece = 0; piece < pieces && !cancelled(); ++piece) run(piece, 0);
  } else {
    std::vector<Share> shares(workers);
    for (int worker = 0; worker < workers; ++worker) {
      shares[worker].Assign(pieces * worker / workers, pieces * (worker + 1) / workers);
    }
    ForkJoin(options_.threads, workers, [&](int worker) {
      for (int turn = 0; turn < workers; ++turn) {
        Share& share = shares[(worker + turn) % workers];
        while (const std::optional<int64_t> piece = share.Take(/*own=*/turn == 0)) {
          if (cancelled()) return;
          run(*piece, worker);
        }
      }
    });
  }
  return status();
}

absl::Status Context::ForEachRange(int64_t count, int64_t work_per_item,
                                   absl::FunctionRef<void(int64_t, int64_t, int)> run) const {
  // Several pieces a worker even out their speeds, and the cap keeps cancellation prompt.
  constexpr int64_t kPiecesPerWorker = 8;
  constexpr int64_t kMostWork = int64_t{1} << 19;
  work_per_item = std::max<int64_t>(work_per_item, 1);
  const int64_t work = SaturatingMul(count, work_per_item);
  const int workers = Workers(work);
  const int64_t share = workers == 1 ? work : work / (workers * kPiecesPerWorker);
  const int64_t piece_work = std::max(std::min(share, kMostWork), CeilDiv(options_.grain, 2));
  int64_t length = CeilDiv(piece_work, work_per_item);
  // Whole cache lines keep vector stores aligned, and leave the same elements to the scalar tail of
  // a loop, which may pass on a different one of two NaNs.
  if (length > 256 || work_per_item == 1) length = RoundUp(length, 64);
  return ForEachPiece(CeilDiv(count, length), workers, [&](int64_t piece, int worker) {
    const int64_t begin = piece * length;
    run(begin, begin + std::min(length, count - begin), worker);
  });
}

void Context::Zero(void* memory, int64_t bytes) const {
  const auto clear = [memory](int64_t begin, int64_t end) {
    std::memset(static_cast<std::byte*>(memory) + begin, 0, end - begin);
  };
  ForEachStretch(0, bytes, clear, kStretchBytes);
}

absl::StatusOr<Scratch> Context::NewScratch(Slots slots) const {
  const int64_t bytes = SaturatingMul(slots.stride(), slots.count);
  if (bytes == 0) return Scratch();
  ABSL_ASSIGN_OR_RETURN(auto buffer, workspace_.Allocate(bytes));
  return Scratch(std::move(buffer), slots.stride());
}

absl::StatusOr<Dense> Context::NewTensor(DType dtype, Shape shape) const {
  ABSL_ASSIGN_OR_RETURN(auto buffer,
                        workspace_.Allocate(SaturatingMul(ElementCount(shape), SizeOf(dtype))));
  return Dense(std::move(buffer), dtype, std::move(shape));
}

}  // namespace tensord::cpu
