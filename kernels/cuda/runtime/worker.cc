#include "kernels/cuda/runtime/worker.h"

#include <chrono>
#include <list>
#include <mutex>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "kernels/cuda/kernels.h"

namespace tensord::cuda {
namespace {

// Long enough that marking its end costs next to nothing.
constexpr int64_t kShortestPieceNanoseconds = 1'000'000;

// Between pieces the device works on while the host wakes, but after the last one the caller pays
// for that. Only past this long is it under a few percent.
constexpr std::chrono::milliseconds kLastPollTime(4);

}  // namespace

Worker::Worker(Gpu& gpu, OwnedStream stream)
    : gpu_(gpu),
      stream_(std::move(stream)),
      staging_(gpu, stream_.get()),
      blas_(gpu, stream_.get()),
      piece_ends_{Event(gpu), Event(gpu)} {}

Worker::~Worker() {
  gpu_.EnterToRelease();
  Synchronize().IgnoreError();
}

absl::Status Worker::BeginStep(const Primitive& step, int64_t nanoseconds,
                               const Cancellation& cancellation) {
  if (piece_nanoseconds_ >= kShortestPieceNanoseconds) {
    ABSL_RETURN_IF_ERROR(NextPiece(cancellation));
  }
  piece_nanoseconds_ = SaturatingAdd(piece_nanoseconds_, nanoseconds);
  steps_.push_back(step);
  return absl::OkStatus();
}

absl::Status Worker::NextPiece(const Cancellation& cancellation) {
  piece_nanoseconds_ = 0;
  // Waiting would clear the error of a launch.
  ABSL_RETURN_IF_ERROR(gpu_.Check(cudaGetLastError(), "launching a kernel"));
  ABSL_RETURN_IF_ERROR(piece_ends_[pieces_ % 2].Record(stream()));
  ABSL_RETURN_IF_ERROR(piece_ends_[++pieces_ % 2].Wait());
  return cancellation.cancelled() ? CallCancelled() : absl::OkStatus();
}

absl::StatusOr<bool> Worker::TryCompiled(const primitive::Map& map) {
  ABSL_ASSIGN_OR_RETURN(LoadedKernel kernel, gpu_.compiled_maps().TryRun(map, stream()));
  if (kernel == nullptr) return false;
  kernels_.push_back(std::move(kernel));
  return true;
}

absl::Status Worker::Read(const std::byte* from, std::span<std::byte> host) {
  return DrainIfFailed(staging_.Read(from, host));
}

absl::Status Worker::Write(std::span<const std::byte> host, std::byte* to) {
  return DrainIfFailed(staging_.Write(host, to));
}

absl::Status Worker::Synchronize() {
  if (steps_.empty()) return gpu_.health();
  absl::Status status = DrainIfFailed(AwaitSteps());
  piece_nanoseconds_ = 0;
  steps_.clear();
  kernels_.clear();
  return status;
}

absl::Status Worker::AwaitSteps() {
  ABSL_RETURN_IF_ERROR(gpu_.Enter());
  Event& end = piece_ends_[pieces_ % 2];
  ABSL_RETURN_IF_ERROR(end.Record(stream()));
  return end.Wait(kLastPollTime);
}

// The caller is about to drop buffers that the stream may still use.
absl::Status Worker::DrainIfFailed(absl::Status status) {
  if (status.ok()) return status;
  ABSL_RETURN_IF_ERROR(gpu_.Check(cudaStreamSynchronize(stream()), "waiting for work"));
  return status;
}

absl::Status NextPiece(const Context& context) {
  return context.worker->NextPiece(context.cancellation);
}

absl::StatusOr<bool> TryCompiled(const Context& context, const primitive::Map& map) {
  if (context.cancellation.cancelled()) return CallCancelled();
  return context.worker->TryCompiled(map);
}

// Workers end under the lock, so that none outlives its device.
struct Workers::Roster {
  std::mutex mutex;
  std::list<Worker> workers;
};

// A thread's claim on its worker.
struct Workers::Seat {
  ~Seat() {
    const std::scoped_lock lock(roster->mutex);
    roster->workers.remove_if([&](const Worker& listed) { return &listed == worker; });
  }

  std::shared_ptr<Roster> roster;
  Worker* worker;
};

Workers::Workers(Gpu& gpu) : gpu_(gpu), roster_(std::make_shared<Roster>()) {}

Workers::~Workers() {
  const std::scoped_lock lock(roster_->mutex);
  roster_->workers.clear();
}

std::vector<std::unique_ptr<Workers::Seat>>& Workers::SeatsOfThisThread() {
  thread_local std::vector<std::unique_ptr<Seat>> seats;
  return seats;
}

Worker* Workers::Find() const {
  for (const auto& seat : SeatsOfThisThread()) {
    if (seat->roster == roster_) return seat->worker;
  }
  return nullptr;
}

absl::StatusOr<Worker*> Workers::Enter() {
  ABSL_RETURN_IF_ERROR(gpu_.Enter());
  if (Worker* worker = Find()) return worker;
  ABSL_ASSIGN_OR_RETURN(OwnedStream stream, gpu_.NewStream());
  const std::scoped_lock lock(roster_->mutex);
  Worker* worker = &roster_->workers.emplace_back(gpu_, std::move(stream));
  SeatsOfThisThread().push_back(std::make_unique<Seat>(roster_, worker));
  return worker;
}

}  // namespace tensord::cuda
