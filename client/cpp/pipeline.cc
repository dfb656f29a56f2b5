#include "client/cpp/pipeline.h"

#include <mutex>
#include <unordered_map>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/cpp/internal/host_pool.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/session.h"
#include "client/cpp/internal/transfer.h"
#include "kernels/core/error.h"

namespace tensord::inline client {
namespace {

constexpr int kBatchSteps = 256;
constexpr size_t kBatchBytes = size_t{1} << 20;

// The handles of results whose last copy is gone, which may happen on any thread.
struct Dropped {
  std::mutex mutex;
  std::vector<std::string> handles;
};

// What the copies of one result share.
struct Life {
  Life(std::string own_handle, std::shared_ptr<Dropped> list)
      : handle(std::move(own_handle)), dropped(std::move(list)) {}
  Life(const Life&) = delete;
  Life& operator=(const Life&) = delete;
  ~Life() {
    if (kept) return;
    const std::scoped_lock lock(dropped->mutex);
    dropped->handles.push_back(std::move(handle));
  }

  std::string handle;
  const std::shared_ptr<Dropped> dropped;
  // Owns the tensor from then on.
  mutable std::optional<Resident> kept;
};

const Life& LifeOf(const StandIn& stand_in) {
  return *static_cast<const Life*>(stand_in.life.get());
}

int64_t InlineSize(const Value& value) {
  if (value.dense() != nullptr) return value.dense()->size_bytes();
  return value.sparse() != nullptr ? value.sparse()->size_bytes() : 0;
}

absl::Status ToStatus(const v1::StepFailure& failure) {
  absl::Status status(static_cast<absl::StatusCode>(failure.code()),
                      absl::StrCat("step ", failure.step(), ": ", failure.message()));
  if (!failure.reason().empty()) SetReason(status, failure.reason());
  return status;
}

}  // namespace

class Pipeline::Stream {
 public:
  Stream(std::shared_ptr<const Session> shared_session, const CallOptions& given)
      : session(std::move(shared_session)),
        limits(LimitsOf(given)),
        options({.device = given.device, .progress = given.progress}),
        stream_(session->channel.Open("/tensord.v1.ProgramService/Pipeline", limits)) {
    EncodeOptions(given, *request.mutable_options());
    request.mutable_options()->set_max_inline_bytes(session->max_inline_bytes);
  }

  // Large operands are uploaded first. Resident ones must outlast the steps that are still to run.
  absl::Status Prepare(Value& operand) {
    if (InlineSize(operand) > std::min<int64_t>(session->max_inline_bytes, kBatchBytes)) {
      ABSL_ASSIGN_OR_RETURN(operand, Store(*session, operand, options, limits));
      holds_uploads = true;
    }
    const Resident* resident = operand.resident();
    if (const StandIn* stand_in = operand.stand_in();
        stand_in != nullptr && stand_in->life != nullptr && LifeOf(*stand_in).kept) {
      resident = &*LifeOf(*stand_in).kept;
    }
    if (resident != nullptr) in_use_.try_emplace(resident->handle(), *resident);
    return absl::OkStatus();
  }

  Value NewResult(uint64_t maker, v1::Step& step) {
    std::string handle = absl::StrCat(prefix_, absl::Hex(results_++, absl::kZeroPad12));
    step.add_results(handle);
    auto life = std::make_shared<const Life>(handle, dropped_);
    return StandIn{std::move(handle), maker, std::move(life)};
  }

  void NoteWrite(const Resident& target) { written_.try_emplace(target.handle(), target); }

  // Before a step is added, since by then the caller has dropped what the last one used up.
  absl::Status SendIfFull() {
    if (holds_uploads) return Exchange().status();
    return request.steps_size() >= kBatchSteps || bytes >= kBatchBytes ? Send() : absl::OkStatus();
  }

  absl::StatusOr<v1::PipelineResponse> Exchange() {
    request.set_sync(true);
    for (const auto& [handle, target] : written_) request.add_describe(handle);
    ABSL_RETURN_IF_ERROR(Send());
    v1::PipelineResponse response;
    ABSL_RETURN_IF_ERROR(stream_->Read(response));
    for (const v1::Resident& description : response.descriptions()) {
      const auto target = written_.find(description.handle());
      const absl::StatusOr<ResidentInfo> info = DecodeResident(description);
      if (target != written_.end() && info.ok()) target->second.Update(*info);
    }
    written_.clear();
    in_use_.clear();
    holds_uploads = false;
    if (response.has_failure()) return ToStatus(response.failure());
    return response;
  }

  const std::shared_ptr<const Session> session;
  const Limits limits;
  // Of transfers.
  const CallOptions options;
  // The next message, and about its size.
  v1::PipelineRequest request;
  size_t bytes = 0;
  bool holds_uploads = false;

 private:
  absl::Status Send() {
    // The server's limit for a list; the rest go next time.
    constexpr int kMostReleases = 65536;
    {
      const std::scoped_lock lock(dropped_->mutex);
      for (auto& handles = dropped_->handles;
           !handles.empty() && request.release_size() < kMostReleases; handles.pop_back()) {
        request.add_release(std::move(handles.back()));
      }
    }
    absl::Status status = stream_->Write(request);
    v1::CallOptions common = std::move(*request.mutable_options());
    request.Clear();
    *request.mutable_options() = std::move(common);
    bytes = 0;
    return status;
  }

  const std::unique_ptr<Channel::Stream> stream_;
  const std::string prefix_ = RandomHandle().substr(0, 20);
  uint64_t results_ = 0;
  const std::shared_ptr<Dropped> dropped_ = std::make_shared<Dropped>();
  std::unordered_map<std::string, Resident> in_use_;
  std::unordered_map<std::string, Resident> written_;
};

Pipeline::Pipeline(const Connection& connection, const CallOptions& options)
    : stream_(std::make_unique<Stream>(connection.session_, options)) {}

Pipeline::~Pipeline() = default;

absl::StatusOr<std::vector<Value>> Pipeline::AddStep(const OpSchema& op, Arguments arguments,
                                                     const CallOptions& options, int64_t results) {
  ABSL_RETURN_IF_ERROR(stream_->SendIfFull());
  for (Argument& argument : arguments) {
    for (Value& operand : OperandsIn(argument)) ABSL_RETURN_IF_ERROR(stream_->Prepare(operand));
  }
  v1::Step step;
  ABSL_RETURN_IF_ERROR(EncodeStep(op, arguments, options, id_, /*as_refs=*/false, step));
  std::vector<Value> values;
  for (const Target& target : options.out) {
    stream_->NoteWrite(target.tensor);
    values.emplace_back(target.tensor);
  }
  while (options.out.empty() && std::ssize(values) < results)
    values.push_back(stream_->NewResult(id_, step));
  stream_->bytes += step.request().value().size();
  *stream_->request.add_steps() = std::move(step);
  return values;
}

absl::Status Pipeline::Wait() {
  // A step that was sent comes before one that could not be.
  absl::Status status = stream_->Exchange().status();
  status.Update(std::exchange(status_, absl::OkStatus()));
  return status;
}

absl::StatusOr<std::string> Pipeline::HandleOf(const Value& value) {
  if (!status_.ok()) return Wait();
  if (value.resident() != nullptr) return value.resident()->handle();
  if (value.stand_in() != nullptr && value.stand_in()->maker == id_) return value.stand_in()->name;
  return Error(Reason::kInvalidArgument, "expected a result of this pipeline");
}

absl::StatusOr<Value> Pipeline::Get(const Value& tensor) {
  ABSL_ASSIGN_OR_RETURN(const std::string handle, HandleOf(tensor));
  stream_->request.add_fetch(handle);
  ABSL_ASSIGN_OR_RETURN(const v1::PipelineResponse response, stream_->Exchange());
  if (response.values_size() == 1 &&
      (response.values(0).has_dense() || response.values(0).has_sparse())) {
    return DecodeTensor(response.values(0), HostPool());
  }
  return Fetch(*stream_->session, Resident::Unowned(handle), /*release=*/false, stream_->options,
               stream_->limits);
}

absl::StatusOr<Resident> Pipeline::Keep(const Value& result) {
  ABSL_ASSIGN_OR_RETURN(const std::string handle, HandleOf(result));
  // First, so that nothing is kept when another step has failed.
  ABSL_RETURN_IF_ERROR(Wait());
  if (result.resident() != nullptr) return *result.resident();
  stream_->request.add_describe(handle);
  stream_->request.add_keep(handle);
  const absl::StatusOr<v1::PipelineResponse> response = stream_->Exchange();
  std::optional<Resident>& kept = LifeOf(*result.stand_in()).kept;
  if (!kept) DiscardIfInDoubt(*stream_->session, response.status(), handle);
  ABSL_RETURN_IF_ERROR(response.status());
  if (kept) return *kept;
  if (response->descriptions().empty() || response->descriptions(0).handle().empty()) {
    return Error(Reason::kUnknownHandle,
                 "the result does not exist: its step, or one before it, failed");
  }
  ABSL_ASSIGN_OR_RETURN(ResidentInfo info, DecodeResident(response->descriptions(0)));
  return kept.emplace(std::move(info), stream_->session->keeper);
}

}  // namespace tensord::inline client
