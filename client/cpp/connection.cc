// The methods of Connection that connect, and that list and manage what the server has.

#include "client/cpp/connection.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/session.h"
#include "google/protobuf/wrappers.pb.h"
#include "kernels/core/error.h"
#include "tensord/v1/admin_service.pb.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord::inline client {
namespace {

constexpr absl::Duration kBackgroundTimeout = absl::Seconds(3);
constexpr absl::Duration kTemporaryLease = absl::Minutes(5);
constexpr const char* kRelease = "/tensord.v1.TensorService/Release";

absl::Status MissingError(std::span<const std::string> missing) {
  constexpr size_t kMostNamed = 4;
  if (missing.empty()) return absl::OkStatus();
  return Error(
      Reason::kUnknownHandle, "unknown or expired handle", missing.size() > 1 ? "s " : " ",
      absl::StrJoin(missing.first(std::min(missing.size(), kMostNamed)), ", "),
      missing.size() > kMostNamed ? absl::StrCat(", ... (", missing.size(), " in all)") : "");
}

// Renew and Release, in batches that fit any request limit. `add` puts a handle into a request.
template <typename Response, typename Request, typename Add>
absl::Status SendHandles(const Channel& channel, const char* method, const Request& common,
                         std::span<const std::string> handles, const Limits& limits, Add add) {
  constexpr size_t kBatch = 16384;
  std::vector<std::string> missing;
  while (!handles.empty()) {
    const auto batch = handles.first(std::min(handles.size(), kBatch));
    handles = handles.subspan(batch.size());
    Request request = common;
    for (const std::string& handle : batch) add(request, handle);
    Response response;
    ABSL_RETURN_IF_ERROR(channel.Call(method, request, response, limits));
    missing.insert(missing.end(), response.missing().begin(), response.missing().end());
  }
  return MissingError(missing);
}

constexpr auto kAddHandle = [](auto& request, const std::string& handle) {
  request.add_handles(handle);
};

absl::Status SendRenew(const Channel& channel, std::span<const std::string> handles,
                       const CallOptions& options) {
  v1::RenewRequest request;
  if (options.lease) request.set_lease_seconds(absl::ToDoubleSeconds(*options.lease));
  return SendHandles<v1::RenewResponse>(channel, "/tensord.v1.TensorService/Renew", request,
                                        handles, LimitsOf(options), kAddHandle);
}

absl::Status SendRelease(const Channel& channel, std::span<const std::string> handles,
                         const CallOptions& options) {
  return SendHandles<v1::ReleaseResponse>(channel, kRelease, v1::ReleaseRequest(), handles,
                                          LimitsOf(options), kAddHandle);
}

// The keeper's releases, which have prefixes among the handles.
absl::Status SendDrops(const Channel& channel, std::span<const std::string> names,
                       const CallOptions& options) {
  const auto add = [](v1::ReleaseRequest& request, const std::string& name) {
    const bool is_prefix = name.size() == LeaseKeeper::kPrefixDigits;
    *(is_prefix ? request.add_handle_prefixes() : request.add_handles()) = name;
  };
  return SendHandles<v1::ReleaseResponse>(channel, kRelease, v1::ReleaseRequest(), names,
                                          LimitsOf(options), add);
}

std::shared_ptr<LeaseKeeper> MakeKeeper(const Channel& channel) {
  const auto in_background = [&](auto send) -> LeaseKeeper::Rpc {
    return [channel, send](const std::vector<std::string>& handles) {
      send(channel, handles, {.timeout = kBackgroundTimeout}).IgnoreError();
    };
  };
  return std::make_shared<LeaseKeeper>(in_background(SendRenew), in_background(SendDrops));
}

absl::StatusOr<ServerInfo> AskInfo(const Channel& channel, const Limits& limits) {
  v1::InfoResponse response;
  ABSL_RETURN_IF_ERROR(
      channel.Call("/tensord.v1.AdminService/Info", v1::InfoRequest(), response, limits));
  ServerInfo info = {.version = response.version(),
                     .resident_tensors = response.resident_tensors(),
                     .uptime = absl::Seconds(response.uptime_seconds()),
                     .max_request_bytes = response.max_request_bytes(),
                     .default_lease = absl::Seconds(response.default_lease_seconds())};
  for (const v1::DeviceInfo& device : response.devices()) {
    info.devices.push_back({device.name(), device.description(), device.threads(),
                            device.memory_limit_bytes(), device.memory_used_bytes(),
                            device.memory_pooled_bytes(), device.memory_peak_bytes(),
                            device.running_calls(), device.waiting_calls()});
  }
  for (const v1::UnusableDevice& device : response.unusable_devices()) {
    info.unusable_devices.push_back({device.name(), device.reason()});
  }
  if (const v1::TenantInfo& tenant = response.tenant(); response.has_tenant()) {
    info.tenant = {tenant.name(), tenant.read_only(), tenant.memory_quota_bytes(),
                   tenant.resident_bytes()};
  }
  return info;
}

absl::Status ConnectError(const absl::Status& status, std::string_view address,
                          absl::Duration timeout) {
  if (absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsUnauthenticated(status) ||
      absl::IsPermissionDenied(status)) {
    return status;
  }
  const std::string cause = absl::IsDeadlineExceeded(status)
                                ? absl::StrCat("no answer in ", absl::FormatDuration(timeout))
                                : status.ToString(absl::StatusToStringMode::kWithNoExtraData);
  return absl::UnavailableError(
      absl::StrCat("cannot reach tensord at ", address, " (", cause, "); check the address"));
}

// Starts a call that shows the server's state, which must include this client's own drops.
Limits StartQuery(const Session& session, const CallOptions& options) {
  Limits limits = LimitsOf(options);
  session.keeper->AwaitReleases(0, limits.deadline);
  return limits;
}

}  // namespace

absl::Status CheckHealth(std::string_view address, const ClientOptions& options) {
  constexpr int kServing = 1;
  ABSL_ASSIGN_OR_RETURN(Endpoint endpoint, ResolveEndpoint(address, options));
  endpoint.token.clear();
  const Channel channel(std::move(endpoint));
  // It has the encoding of health's messages, of which the program may link its own copy.
  google::protobuf::Int32Value state;
  const absl::Status status =
      channel.Call("/grpc.health.v1.Health/Check", google::protobuf::Int32Value(), state,
                   {absl::Now() + options.connect_timeout, options.stop});
  if (!status.ok()) return ConnectError(status, channel.address(), options.connect_timeout);
  if (state.value() == kServing) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("tensord at ", channel.address(), " is NOT_SERVING"));
}

absl::StatusOr<Connection> Connection::Open(std::string_view address,
                                            const ClientOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Endpoint endpoint, ResolveEndpoint(address, options));
  const Channel channel(std::move(endpoint));
  const absl::StatusOr<ServerInfo> info =
      AskInfo(channel, {absl::Now() + options.connect_timeout, options.stop});
  if (!info.ok()) return ConnectError(info.status(), channel.address(), options.connect_timeout);
  // The rest is for the request's other fields.
  const int64_t max_operand_bytes = std::max<int64_t>(info->max_request_bytes, 0) / 8 * 7;
  return Connection(std::make_shared<const Session>(Session{
      .channel = channel.WithSpin(options.spin),
      .keeper = MakeKeeper(channel),
      .max_inline_bytes = std::clamp<int64_t>(options.max_inline_bytes, 0, max_operand_bytes),
      .max_operand_bytes = max_operand_bytes,
      .temporary_lease_seconds =
          absl::ToDoubleSeconds(std::min(info->default_lease, kTemporaryLease))}));
}

const std::string& Connection::address() const { return session_->channel.address(); }

absl::StatusOr<Resident> Connection::Adopt(std::string_view handle,
                                           const CallOptions& options) const {
  ABSL_ASSIGN_OR_RETURN(ResidentInfo info, Describe(handle, options));
  return Resident(std::move(info), session_->keeper);
}

absl::StatusOr<ResidentInfo> Connection::Describe(std::string_view handle,
                                                  const CallOptions& options) const {
  v1::DescribeRequest request;
  request.set_handle(handle);
  v1::Resident response;
  ABSL_RETURN_IF_ERROR(session_->channel.Call("/tensord.v1.TensorService/Describe", request,
                                              response, StartQuery(*session_, options)));
  return DecodeResident(response);
}

absl::StatusOr<std::vector<ResidentInfo>> Connection::List(const CallOptions& options) const {
  const Limits limits = StartQuery(*session_, options);
  std::vector<ResidentInfo> tensors;
  v1::ListRequest request;
  do {
    v1::ListResponse page;
    ABSL_RETURN_IF_ERROR(
        session_->channel.Call("/tensord.v1.TensorService/List", request, page, limits));
    for (const v1::Resident& tensor : page.tensors()) {
      ABSL_ASSIGN_OR_RETURN(tensors.emplace_back(), DecodeResident(tensor));
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return tensors;
}

absl::Status Connection::Release(const std::vector<std::string>& handles,
                                 const CallOptions& options) const {
  absl::Status status = SendRelease(session_->channel, handles, options);
  if (status.ok() || absl::IsNotFound(status)) {
    for (const std::string& handle : handles) session_->keeper->Forget(handle);
  }
  return status;
}

absl::Status Connection::Renew(const std::vector<std::string>& handles,
                               const CallOptions& options) const {
  absl::Status status = SendRenew(session_->channel, handles, options);
  if (options.lease && (status.ok() || absl::IsNotFound(status))) {
    for (const std::string& handle : handles) session_->keeper->SetLease(handle, *options.lease);
  }
  return status;
}

absl::StatusOr<ServerInfo> Connection::Info(const CallOptions& options) const {
  return AskInfo(session_->channel, StartQuery(*session_, options));
}

absl::StatusOr<std::vector<OpSupport>> Connection::ListOps(const CallOptions& options) const {
  v1::ListOpsResponse response;
  ABSL_RETURN_IF_ERROR(session_->channel.Call("/tensord.v1.AdminService/ListOps",
                                              v1::ListOpsRequest(), response, LimitsOf(options)));
  std::vector<OpSupport> ops;
  for (const v1::OpInfo& op : response.ops()) {
    ops.push_back({.name = op.name(), .devices = {op.devices().begin(), op.devices().end()}});
    for (int dtype : op.dtypes()) {
      // A newer server may know more dtypes.
      const absl::StatusOr<DType> known = DecodeDType(static_cast<v1::DType>(dtype));
      if (known.ok()) ops.back().dtypes.push_back(*known);
    }
  }
  return ops;
}

}  // namespace tensord::inline client
