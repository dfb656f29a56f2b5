// OpService: decode, claim the resident tensors, run stage by stage, deliver the results.

#include <chrono>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "server/rpc/fields.h"
#include "server/rpc/op_binding.h"
#include "server/rpc/op_run.h"
#include "server/rpc/relocate.h"
#include "server/rpc/services.h"
#include "server/store/handle.h"
#include "tensord/v1/op_service.pb.h"

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;

// Nothing else refers to the service's file, so the linker would leave it out.
[[gnu::used]] const void* const kServiceFile =
    &descriptor_table_tensord_2fv1_2fop_5fservice_2eproto;

constexpr std::string_view kKeepRemedy = "set options.keep and use Download";

// Rough nanoseconds to store one result, for the scheduler.
constexpr int64_t kKeepCost = 1000;

class OpCall {
 public:
  OpCall(Call& call, const OpBinding& binding)
      : call_(call), runtime_(call.runtime()), binding_(binding) {}

  Task<> Serve() {
    std::unique_ptr<OpBinding::Message> request = binding_.NewRequest();
    CO_RETURN_IF_ERROR(co_await call_.ReadRequest(*request));
    options_ = binding_.TakeOptions(*request);
    CO_RETURN_IF_ERROR(WithContext("options", DecodeOptions()));
    CO_ASSIGN_OR_RETURN(hold_,
                        co_await DecodeOperands(call_, binding_, *request, arguments_,
                                                options_.out_size() + options_.handles_size()));
    // Its bytes are freed before any result is made.
    request = nullptr;
    call_.DropMessage();
    CO_RETURN_IF_ERROR(WithContext("options", DecodeFormat()));
    CO_RETURN_IF_ERROR(co_await Compute());
    // Results that went to `out` are in the response already.
    if (options_.out().empty()) {
      if (!keep_) {
        CO_RETURN_IF_ERROR(co_await EncodeOutputs());
      }
      if (keep_) {
        CO_RETURN_IF_ERROR(co_await KeepOutputs());
      }
    }
    call_.Respond(result_);
    co_return absl::OkStatus();
  }

 private:
  absl::Status DecodeFormat() {
    ABSL_ASSIGN_OR_RETURN(format_,
                          InlineFormat::Of(options_, arguments_.encoding.value_or(Encoding::kRaw)));
    return absl::OkStatus();
  }

  absl::Status DecodeOptions() {
    ABSL_ASSIGN_OR_RETURN(device_, runtime_.devices.Find(options_.device()));
    ABSL_ASSIGN_OR_RETURN(const Priority priority, DecodePriority(options_.priority()));
    call_.set_priority(priority);
    ABSL_ASSIGN_OR_RETURN(lease_, LeaseOf(options_, runtime_));
    keep_ = options_.keep();
    if (keep_ || !options_.out().empty()) {
      ABSL_RETURN_IF_ERROR(call_.CheckMayWrite("ask for the results inline, with keep off"));
    }
    return DecodeHandles();
  }

  absl::Status DecodeHandles() {
    const bool has_prefix = !options_.handle_prefix().empty();
    if (options_.handles().empty() && !has_prefix) return absl::OkStatus();
    if (!options_.out().empty() || !(keep_ || options_.keep_if_large())) {
      return Error(Reason::kInvalidArgument, has_prefix ? "handle_prefix" : "handles",
                   " names kept results, so it needs keep or keep_if_large, and no out");
    }
    if (has_prefix) {
      if (options_.handles().empty()) return CheckHandlePrefix(options_.handle_prefix());
      return Error(Reason::kInvalidArgument, "give handles or handle_prefix, not both");
    }
    handles_.assign(options_.handles().begin(), options_.handles().end());
    return call_.store().CheckFree(handles_);
  }

  // Leaves the results in `outputs_`, or in the targets of `out`.
  Task<> Compute() {
    Claim claim(call_.store());
    AddUses(claim);
    if (!claim.empty()) {
      CO_RETURN_IF_ERROR(co_await call_.Acquire(claim));
    }
    CO_RETURN_IF_ERROR(TakeResidents(claim));
    const Clock::time_point start = Clock::now() - call_.waited();
    OpRun run(call_, binding_.op(), RunOptions(claim));
    CO_ASSIGN_OR_RETURN(outputs_, co_await run.Run(std::move(arguments_.values), std::move(hold_)));
    hold_ = run.TakeHold();
    std::chrono::nanoseconds copy_time = run.copy_time();
    result_.set_compute_nanos((Clock::now() - call_.waited() - start - copy_time).count());
    std::vector<Hold> replacements;
    for (size_t i = 0; i < claim.write_count(); ++i) {
      Device& home = runtime_.devices.Holding(claim.Target(i));
      CO_ASSIGN_OR_RETURN(Relocation moved, co_await Relocate(call_, {&outputs_[i], 1}, home));
      copy_time += moved.time;
      replacements.push_back(std::move(moved.hold));
    }
    if (claim.write_count() == 0 && !keep_ && !run.device().is_cpu()) {
      CO_ASSIGN_OR_RETURN(
          Relocation moved,
          co_await Relocate(call_, outputs_, runtime_.devices.cpu(), GrowthToEncode()));
      copy_time += moved.time;
      hold_ = std::move(moved.hold);
    }
    result_.set_device(run.device().name());
    result_.set_queue_nanos(call_.waited().count());
    result_.set_copy_nanos(copy_time.count());
    // Even if the call is cancelled by now: a target may have been written in place.
    if (!options_.out().empty()) claim.Commit(std::move(outputs_), Describer{*this});
    co_return absl::OkStatus();
  }

  void AddUses(Claim& claim) const {
    for (int i = 0; i < options_.out_size(); ++i) {
      const v1::Target& target = options_.out(i);
      claim.AddWrite({absl::StrCat("options.out[", i, "]"), target.handle(), IfVersionOf(target)});
    }
    for (const OpArguments::Reference& reference : arguments_.references) {
      claim.AddRead({reference.field, reference.handle});
      if (reference.overwritable && !options_.out().empty() &&
          reference.handle == options_.out(0).handle()) {
        claim.RequestOverwrite();
      }
    }
  }

  absl::Status TakeResidents(Claim& claim) {
    ABSL_RETURN_IF_ERROR(tensord::TakeResidents(claim, runtime_.devices, arguments_));
    for (size_t i = 0; i < claim.write_count(); ++i) {
      ABSL_RETURN_IF_ERROR(
          WithContext("options.out", runtime_.devices.CheckAlive(claim.Target(i))));
    }
    return absl::OkStatus();
  }

  Growth GrowthToEncode() const {
    const bool lists = format_.encoding == Encoding::kLists && !keep_ && options_.out().empty();
    return lists ? Growth::kMore : Growth::kLast;
  }

  OpRun::Options RunOptions(const Claim& claim) {
    const Device* destination = keep_ ? nullptr : &runtime_.devices.cpu();
    if (claim.write_count() > 0) destination = &runtime_.devices.Holding(claim.Target(0));
    return {.device = device_,
            .destination = destination,
            .execution = {claim.may_overwrite(), options_.allow_tf32()},
            .growth = GrowthToEncode(),
            .check_outputs = [this, &claim](std::span<const Tensor> planned) {
              return CheckDestination(planned, claim);
            }};
  }

  // Refuses, before they are computed, results that would have nowhere to go.
  absl::Status CheckDestination(std::span<const Tensor> planned, const Claim& claim) {
    if (!options_.out().empty()) return claim.CheckWrites(planned);
    if (!handles_.empty() && handles_.size() != planned.size()) {
      return Error(Reason::kInvalidArgument, "options.handles has ", handles_.size(),
                   " handles, but there are ", planned.size(), " results; give one for each");
    }
    return keep_ ? absl::OkStatus() : CheckInlineSize(format_.LeastBytes(planned));
  }

  absl::Status CheckInlineSize(int64_t bytes) {
    if (bytes <= format_.max_bytes) return absl::OkStatus();
    if (call_.grant().read_only) {
      return format_.TooLarge(
          bytes, "raise max_inline_bytes, since a read-only token cannot keep results");
    }
    keep_ = options_.keep_if_large();
    return keep_ ? absl::OkStatus() : format_.TooLarge(bytes, kKeepRemedy);
  }

  // Sets `keep_` instead, if they turn out too large.
  Task<> EncodeOutputs() {
    CO_ASSIGN_OR_RETURN(Hold lists, co_await PrepareToEncode(call_, outputs_, format_.encoding));
    for (const Tensor& output : outputs_) {
      EncodeTensor(output, format_.encoding, *result_.add_outputs());
    }
    const auto bytes = static_cast<int64_t>(result_.ByteSizeLong());
    CO_RETURN_IF_ERROR(CheckInlineSize(bytes));
    if (keep_) {
      result_.clear_outputs();
      co_return absl::OkStatus();
    }
    const bool lent = format_.encoding == Encoding::kRaw;
    call_.KeepUntilSent(std::move(lent ? hold_ : lists));
    if (!lent && bytes >= kLargeListBytes) {
      outputs_.clear();
      runtime_.pool.Trim({});
    }
    co_return absl::OkStatus();
  }

  Task<> KeepOutputs() {
    CO_RETURN_IF_ERROR(co_await call_.MakeTimeFor(std::ssize(outputs_) * kKeepCost));
    if (!options_.handle_prefix().empty()) {
      CO_ASSIGN_OR_RETURN(handles_, NumberedHandles(options_.handle_prefix(), outputs_.size()));
    }
    const Describer describe{*this};
    CO_ASSIGN_OR_RETURN(Store::Receipt receipt, co_await KeepTensors(call_, std::move(outputs_),
                                                                     handles_, lease_, describe));
    // A client with gRPC's default limit would drop this response, and so lose the handles.
    const auto bytes = static_cast<int64_t>(result_.ByteSizeLong());
    if (!options_.has_max_inline_bytes() && bytes > format_.max_bytes) {
      call_.store().Discard(receipt);
      co_return format_.TooLarge(bytes, "ask for fewer results");
    }
    call_.DiscardIfCancelled(std::move(receipt));
    co_return absl::OkStatus();
  }

  // Adds a resident tensor to the response.
  struct Describer {
    void operator()(const Store::Record& record) const {
      DescribeRecord(record, call.runtime_, *call.result_.add_outputs()->mutable_resident());
    }

    OpCall& call;
  };

  Call& call_;
  Runtime& runtime_;
  const OpBinding& binding_;

  v1::CallOptions options_;
  // Null for "auto".
  Device* device_ = nullptr;
  Store::Duration lease_{};
  std::vector<std::string> handles_;
  InlineFormat format_{};
  bool keep_ = false;

  // Of the inline operands, and later of the results.
  Hold hold_;
  OpArguments arguments_;
  std::vector<Tensor> outputs_;
  v1::OpResult result_;
};

Task<> ServeOp(Call& call, const OpBinding& binding) {
  OpCall op_call(call, binding);
  co_return co_await op_call.Serve();
}

}  // namespace

const google::protobuf::ServiceDescriptor& OpServiceDescriptor() {
  return *google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
      "tensord.v1.OpService");
}

absl::Status AddOpService(Methods& methods) {
  const google::protobuf::ServiceDescriptor& service = OpServiceDescriptor();
  for (const Op& op : AllOps()) {
    const google::protobuf::MethodDescriptor* rpc = service.FindMethodByName(op.name);
    if (rpc == nullptr) return absl::InternalError(absl::StrCat(op.name, " has a row but no RPC"));
    ABSL_ASSIGN_OR_RETURN(OpBinding binding, OpBinding::Create(op, *rpc->input_type()));
    methods[absl::StrCat("/", service.full_name(), "/", op.name)] = {
        Method::Traffic::kTensors,
        [binding = std::move(binding)](Call& call) { return ServeOp(call, binding); }};
  }
  return absl::OkStatus();
}

}  // namespace tensord
