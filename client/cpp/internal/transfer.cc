#include "client/cpp/internal/transfer.h"

#include <sys/random.h>

#include <array>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/escaping.h"
#include "client/cpp/internal/host_pool.h"
#include "client/cpp/internal/messages.h"
#include "codec/stream.h"
#include "kernels/core/error.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord::inline client {
namespace {

void Report(const CallOptions& options, const Progress& progress) {
  if (options.progress) options.progress(progress);
}

absl::StatusOr<v1::StoreOptions> EncodeStoreOptions(const CallOptions& options) {
  if (options.out.size() > 1 || options.handles.size() > 1) {
    return Error(Reason::kInvalidArgument, "Put stores one tensor, but got ", options.out.size(),
                 " targets and ", options.handles.size(), " handles");
  }
  v1::StoreOptions message;
  message.set_device(options.device);
  if (options.lease) message.set_lease_seconds(absl::ToDoubleSeconds(*options.lease));
  if (!options.handles.empty()) message.set_handle(options.handles.front());
  if (!options.out.empty()) EncodeTarget(options.out.front(), *message.mutable_out());
  return message;
}

absl::Status PutInline(const Session& session, const Tensor& tensor, const v1::StoreOptions& store,
                       const Limits& limits, v1::Resident& response) {
  v1::PutRequest request;
  *request.mutable_options() = store;
  ABSL_RETURN_IF_ERROR(EncodeValue(tensor, Encoding::kRaw, *request.mutable_tensor()));
  return session.channel.Call("/tensord.v1.TensorService/Put", request, response, limits);
}

absl::Status Upload(const Session& session, const Tensor& tensor, const v1::StoreOptions& store,
                    const CallOptions& options, const Limits& limits, v1::Resident& response) {
  v1::UploadRequest request;
  DescribeUpload(tensor, *request.mutable_header());
  *request.mutable_header()->mutable_options() = store;
  StreamReader reader(tensor);
  const int64_t total = reader.remaining();
  const bool must_copy = LacksOwner(tensor);
  const auto fill = [&] {
    if (reader.remaining() < total) request.clear_header();
    request.set_data(must_copy ? OwnedCopy(reader.Next()) : reader.Next());
    Report(options, {true, total - reader.remaining(), total});
    return reader.remaining() > 0;
  };
  return session.channel.WriteStream("/tensord.v1.TensorService/Upload", request, fill, response,
                                     limits);
}

absl::Status SendToStore(const Session& session, const Value& value, const v1::StoreOptions& store,
                         const CallOptions& options, const Limits& limits, v1::Resident& response) {
  if (const Resident* original = value.resident()) {
    v1::CopyRequest request;
    request.set_handle(original->handle());
    *request.mutable_options() = store;
    return session.channel.Call("/tensord.v1.TensorService/Copy", request, response, limits);
  }
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, value.ToTensor());
  return SizeBytes(tensor) <= session.max_inline_bytes
             ? PutInline(session, tensor, store, limits, response)
             : Upload(session, tensor, store, options, limits, response);
}

}  // namespace

absl::StatusOr<Resident> Store(const Session& session, const Value& value,
                               const CallOptions& options, const Limits& limits) {
  ABSL_ASSIGN_OR_RETURN(v1::StoreOptions store, EncodeStoreOptions(options));
  const bool picks_handle = options.out.empty() && options.handles.empty();
  if (picks_handle) store.set_handle(RandomHandle());
  MakeRoom(session, options, limits);
  v1::Resident response;
  const absl::Status status = SendToStore(session, value, store, options, limits, response);
  if (picks_handle) DiscardIfInDoubt(session, status, store.handle());
  ABSL_RETURN_IF_ERROR(status);
  ABSL_ASSIGN_OR_RETURN(ResidentInfo info, DecodeResident(response));
  if (options.out.empty()) return Resident(std::move(info), session.keeper);
  options.out.front().tensor.Update(info);
  return options.out.front().tensor;
}

absl::StatusOr<Value> Fetch(const Session& session, const Resident& resident, bool release,
                            const CallOptions& options, const Limits& limits) {
  v1::DownloadRequest request;
  request.set_handle(resident.handle());
  request.set_release(release);
  v1::DownloadResponse response;
  std::optional<StreamWriter> writer;
  const auto take = [&]() -> absl::Status {
    if (!writer) {
      ABSL_ASSIGN_OR_RETURN(writer, StreamWriter::Create(response.header(), HostPool()));
    }
    ABSL_RETURN_IF_ERROR(writer->Append(response.data()));
    Report(options, {false, writer->size() - writer->remaining(), writer->size()});
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(session.channel.ReadStream("/tensord.v1.TensorService/Download", request,
                                                  response, take, limits));
  if (!writer) return absl::InternalError("the server's download had no header");
  if (release) resident.Detach();
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, std::move(*writer).Finish());
  return Value(tensor);
}

std::string RandomHandle() {
  std::array<char, 16> bits{};
  // With no entropy, the server picks the handle or refuses the call.
  if (getentropy(bits.data(), bits.size()) != 0) return {};
  return absl::BytesToHexString({bits.data(), bits.size()});
}

void DiscardIfInDoubt(const Session& session, const absl::Status& status, std::string handle) {
  // Only the server's own refusals carry a reason.
  if (!status.ok() && ReasonOf(status).empty()) session.keeper->Discard(std::move(handle));
}

void MakeRoom(const Session& session, const CallOptions& options, const Limits& limits) {
  session.keeper->AwaitReleases(options.handles.empty() ? LeaseKeeper::kUrgentBytes : 0,
                                limits.deadline);
}

}  // namespace tensord::inline client
