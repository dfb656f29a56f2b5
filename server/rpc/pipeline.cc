#include "server/rpc/pipeline.h"

#include <optional>

#include "codec/status.h"
#include "kernels/core/error.h"
#include "server/rpc/pipeline_batch.h"

namespace tensord {
namespace {

// Rough nanoseconds, for the scheduler.
constexpr int64_t kHandleCost = 500;

class Pipeline {
 public:
  explicit Pipeline(Call& call) : call_(call), unkept_(call.store()) {}

  Task<> Serve() {
    while (true) {
      google::protobuf::Arena arena;
      auto& message = *google::protobuf::Arena::Create<v1::PipelineRequest>(&arena);
      CO_ASSIGN_OR_RETURN(const bool present, co_await call_.ReadWhenReady(message));
      if (!present) break;
      if (call_.runtime().stopping) co_return absl::UnavailableError("the server is stopping");
      CO_RETURN_IF_ERROR(co_await Take(message));
    }
    co_return WithContext(absl::StrCat("step ", failed_step_), failure_);
  }

 private:
  Task<> Take(v1::PipelineRequest& message) {
    const absl::StatusOr<InlineFormat> format = InlineFormat::Of(message.options(), Encoding::kRaw);
    CO_RETURN_IF_ERROR(WithContext("options", format.status()));
    if (failure_.ok()) {
      PipelineBatch batch(call_, message, unkept_);
      failure_ = co_await batch.Run();
      failed_step_ = steps_ + batch.steps_done();
    }
    steps_ += message.steps_size();

    const int64_t handles = message.describe_size() + message.keep_size() + message.release_size();
    CO_RETURN_IF_ERROR(co_await call_.GoOn(call_.runtime().devices.cpu(), handles * kHandleCost));
    v1::PipelineResponse response;
    CO_RETURN_IF_ERROR(co_await Fetch(message, *format, response));
    for (const std::string& handle : message.describe())
      Describe(handle, *response.add_descriptions());
    for (const std::string& handle : message.keep()) unkept_.Forget(handle);
    for (const std::string& handle : message.release()) {
      call_.store().Release(handle);
      unkept_.Forget(handle);
    }
    if (!message.sync() && message.fetch().empty() && message.describe().empty())
      co_return absl::OkStatus();
    if (!failure_.ok()) ReportFailure(*response.mutable_failure());
    call_.DropMessage();
    co_return co_await call_.Write(response);
  }

  Task<> Fetch(const v1::PipelineRequest& message, InlineFormat format,
               v1::PipelineResponse& response) {
    for (const std::string& handle : message.fetch()) {
      CO_RETURN_IF_ERROR(co_await call_.GoOn(call_.runtime().devices.cpu(), kHandleCost));
      v1::Tensor& value = *response.add_values();
      const absl::Status status = co_await EncodeResident(call_, handle, format, value);
      if (!status.ok()) value.Clear();
      // Whatever else stood in the way, a download of it will say so.
      if (!status.ok() && !HasReason(status, Reason::kUnknownHandle))
        Describe(handle, *value.mutable_resident());
      format.max_bytes -= static_cast<int64_t>(value.ByteSizeLong());
    }
    co_return absl::OkStatus();
  }

  void Describe(const std::string& handle, v1::Resident& description) const {
    const auto describe = [&](const Store::Record& record) {
      DescribeRecord(record, call_.runtime(), description);
    };
    call_.store().Describe(handle, describe).IgnoreError();
  }

  void ReportFailure(v1::StepFailure& message) {
    const absl::Status failure = std::exchange(failure_, absl::OkStatus());
    message.set_step(failed_step_);
    message.set_code(static_cast<int32_t>(failure.code()));
    message.set_reason(ReasonOf(failure));
    message.set_message(SafeMessage(failure.message()));
  }

  Call& call_;
  Unkept unkept_;
  // How many have come so far.
  int64_t steps_ = 0;
  // Until a response has reported it.
  absl::Status failure_;
  int64_t failed_step_ = 0;
};

}  // namespace

Task<> ServePipeline(Call& call) {
  CO_RETURN_IF_ERROR(call.CheckMayWrite("use Run, with the results inline"));
  Pipeline pipeline(call);
  co_return co_await pipeline.Serve();
}

}  // namespace tensord
