// TensorService.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "codec/stream.h"
#include "kernels/core/error.h"
#include "server/devices/auto_device.h"
#include "server/devices/placement.h"
#include "server/rpc/fields.h"
#include "server/rpc/relocate.h"
#include "server/rpc/services.h"
#include "server/store/handle.h"
#include "tensord/v1/tensor_service.pb.h"

namespace tensord {
namespace {

constexpr int kLargestPage = 1000;

// Rough nanoseconds, for the scheduler.
constexpr int64_t kHandleCost = 500;
constexpr int64_t kIndexBytesCheckedPerNanosecond = 4;
constexpr int64_t kBytesUnmappedPerNanosecond = 256;

// The pool rounds each part of a sparse tensor up to a page.
constexpr int64_t kPartsPadding = 16 << 10;

std::span<const std::string> ChosenHandles(const v1::StoreOptions& options) {
  return {&options.handle(), options.handle().empty() ? 0U : 1U};
}

absl::Status CheckStoreOptions(const v1::StoreOptions& options, const Call& call) {
  Runtime& runtime = call.runtime();
  ABSL_RETURN_IF_ERROR(runtime.devices.Find(options.device()).status());
  ABSL_RETURN_IF_ERROR(LeaseOf(options, runtime).status());
  if (!options.has_out()) return call.store().CheckFree(ChosenHandles(options));
  if (options.handle().empty()) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "set handle or out, not both");
}

bool IsSparse(const v1::UploadHeader& header) {
  return header.layout() == v1::LAYOUT_COO || header.layout() == v1::LAYOUT_CSR;
}

// The write checks this again; here it spares a long upload that is bound to fail.
absl::Status CheckTarget(const v1::UploadHeader& header, Store& store) {
  if (!header.options().has_out()) return absl::OkStatus();
  const v1::Target& target = header.options().out();
  ABSL_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(header.dtype()));
  const TensorType type = {dtype, {header.shape().begin(), header.shape().end()}, IsSparse(header)};
  absl::Status status;
  ABSL_RETURN_IF_ERROR(store.Describe(target.handle(), [&](const Store::Record& record) {
    status = CheckVersion(record, IfVersionOf(target));
    status.Update(CheckReplaces(type, record.tensor));
  }));
  return status;
}

// Where a tensor of this size is to be stored.
absl::StatusOr<Device*> HomeFor(int64_t bytes, const v1::StoreOptions& options, const Call& call) {
  Runtime& runtime = call.runtime();
  ABSL_ASSIGN_OR_RETURN(Device * named, runtime.devices.Find(options.device()));
  if (!options.has_out())
    return named != nullptr ? named : &DeviceForTensor(runtime.devices, bytes);
  Device* home = nullptr;
  absl::Status status;
  status.Update(call.store().Describe(options.out().handle(), [&](const Store::Record& record) {
    home = &runtime.devices.Holding(record.tensor);
    status = runtime.devices.CheckAlive(record.tensor);
  }));
  ABSL_RETURN_IF_ERROR(WithContext("options.out", status));
  if (named == nullptr || named == home) return home;
  return Error(Reason::kInvalidArgument, "options: device is ", named->name(),
               ", but the target of out is on ", home->name(), " and stays there");
}

// Stores a tensor, and responds with its description.
Task<> StoreTensor(Call& call, Tensor tensor, Device& home, const v1::StoreOptions& options) {
  Runtime& runtime = call.runtime();
  std::vector<Tensor> tensors;
  tensors.push_back(std::move(tensor));
  CO_ASSIGN_OR_RETURN(const Relocation moved, co_await Relocate(call, tensors, home));
  v1::Resident response;
  const auto describe = [&](const Store::Record& record) {
    DescribeRecord(record, runtime, response);
  };
  if (options.has_out()) {
    Claim claim(call.store());
    claim.AddWrite({"options.out", options.out().handle(), IfVersionOf(options.out())});
    CO_RETURN_IF_ERROR(co_await call.Acquire(claim));
    CO_RETURN_IF_ERROR(claim.CheckWrites(tensors));
    claim.Commit(std::move(tensors), describe);
  } else {
    CO_ASSIGN_OR_RETURN(const Store::Duration lease, LeaseOf(options, runtime));
    CO_ASSIGN_OR_RETURN(
        Store::Receipt receipt,
        co_await KeepTensors(call, std::move(tensors), ChosenHandles(options), lease, describe));
    call.DiscardIfCancelled(std::move(receipt));
  }
  call.Respond(response);
  co_return absl::OkStatus();
}

Task<> Put(Call& call) {
  CO_RETURN_IF_ERROR(call.CheckMayWrite());
  v1::PutRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  CO_RETURN_IF_ERROR(WithContext("options", CheckStoreOptions(request.options(), call)));
  Device& host = call.runtime().devices.cpu();
  absl::StatusOr<Tensor> tensor;
  const auto decode = [&] {
    tensor = DecodeTensor(request.tensor(), host.pool());
    return AtField("tensor", tensor.status());
  };
  const int64_t bytes = DecodingBytes(request.tensor(), host.pool());
  CO_ASSIGN_OR_RETURN(Hold hold, co_await call.Reserve(host, bytes, Growth::kLast, decode));
  hold.Resize(SizeBytes(*tensor));
  request.clear_tensor();
  call.DropMessage();
  CO_ASSIGN_OR_RETURN(Device * home, HomeFor(SizeBytes(*tensor), request.options(), call));
  co_return co_await StoreTensor(call, *std::move(tensor), *home, request.options());
}

Task<> Copy(Call& call) {
  CO_RETURN_IF_ERROR(call.CheckMayWrite());
  v1::CopyRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  CO_RETURN_IF_ERROR(WithContext("options", CheckStoreOptions(request.options(), call)));
  CO_ASSIGN_OR_RETURN(Snapshot snapshot, co_await TakeSnapshot(call, request.handle(), {}));
  Tensor tensor = std::move(snapshot.record.tensor);
  CO_ASSIGN_OR_RETURN(Device * home, HomeFor(SizeBytes(tensor), request.options(), call));
  CO_ASSIGN_OR_RETURN(const Relocation copy, co_await Duplicate(call, {&tensor, 1}, *home));
  co_return co_await StoreTensor(call, std::move(tensor), *home, request.options());
}

Task<> Get(Call& call) {
  v1::GetRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  CO_ASSIGN_OR_RETURN(const InlineFormat format, InlineFormat::Of(request, Encoding::kRaw));
  v1::Tensor response;
  CO_RETURN_IF_ERROR(co_await EncodeResident(call, request.handle(), format, response));
  call.Respond(response);
  co_return absl::OkStatus();
}

// Checks an upload's header, and returns the memory that it needs.
absl::StatusOr<int64_t> AdmitUpload(const v1::UploadHeader& header, const Call& call) {
  const absl::StatusOr<int64_t> memory = StreamWriter::MemoryNeeded(header);
  ABSL_RETURN_IF_ERROR(AtField("header", memory.status()));
  ABSL_RETURN_IF_ERROR(WithContext("options", CheckStoreOptions(header.options(), call)));
  ABSL_RETURN_IF_ERROR(WithContext("options.out", CheckTarget(header, call.store())));
  return *memory;
}

// Where an upload's bytes go.
struct Landing {
  Hold hold;
  std::optional<StreamWriter> writer;
  // Keeps room for widening a sparse tensor's indices, which comes last.
  std::shared_ptr<Buffer> widening;
};

Task<absl::StatusOr<Landing>> ReserveUpload(Call& call, const v1::UploadHeader& header,
                                            int64_t memory, Device& device) {
  MemoryPool& pool = device.pool();
  const int64_t bytes = SaturatingAdd(pool.Footprint(memory), IsSparse(header) ? kPartsPadding : 0);
  CO_RETURN_IF_ERROR(call.CheckRoom(device, bytes));
  // Making room may unmap as many pooled bytes.
  CO_RETURN_IF_ERROR(co_await call.MakeTimeOn(device, memory / kBytesUnmappedPerNanosecond));
  Landing landing;
  const auto create = [&]() -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(StreamWriter writer, StreamWriter::Create(header, pool));
    ABSL_ASSIGN_OR_RETURN(landing.widening, pool.Charge(memory - writer.size()));
    landing.writer = std::move(writer);
    return absl::OkStatus();
  };
  CO_ASSIGN_OR_RETURN(landing.hold, co_await call.Reserve(device, bytes, Growth::kLast, create));
  co_return landing;
}

Task<absl::StatusOr<Tensor>> FinishSparseUpload(Call& call, Landing& landing, int64_t memory) {
  CO_RETURN_IF_ERROR(co_await call.MakeTimeFor(memory / kIndexBytesCheckedPerNanosecond));
  const int64_t widening = memory - landing.writer->size();
  landing.widening = nullptr;
  landing.hold.Resize(landing.writer->size());
  absl::StatusOr<Tensor> tensor;
  const auto finish = [&] { return (tensor = StreamWriter(*landing.writer).Finish()).status(); };
  CO_ASSIGN_OR_RETURN(Hold wide, co_await call.Reserve(call.runtime().devices.cpu(), widening,
                                                       Growth::kLast, finish));
  landing.writer.reset();
  landing.hold.Absorb(std::move(wide));
  landing.hold.Resize(SizeBytes(*tensor));
  co_return tensor;
}

Task<> Upload(Call& call) {
  CO_RETURN_IF_ERROR(call.CheckMayWrite());
  v1::UploadRequest message;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(message));
  if (!message.has_header()) {
    co_return Error(Reason::kInvalidArgument, "the first message must have a header");
  }
  const v1::UploadHeader header = std::move(*message.mutable_header());
  message.clear_header();
  CO_ASSIGN_OR_RETURN(const int64_t memory, AdmitUpload(header, call));
  CO_ASSIGN_OR_RETURN(Device * home, HomeFor(memory, header.options(), call));
  // A sparse tensor's indices are checked on the host first.
  Device& landing = IsSparse(header) ? call.runtime().devices.cpu() : *home;
  CO_ASSIGN_OR_RETURN(Landing landed, co_await ReserveUpload(call, header, memory, landing));
  StreamWriter& writer = *landed.writer;
  for (bool more = true; more;) {
    if (message.has_header()) {
      co_return Error(Reason::kInvalidArgument, "only the first message may have a header");
    }
    if (!landing.is_cpu()) {
      const auto bytes = static_cast<int64_t>(message.data().size());
      CO_RETURN_IF_ERROR(co_await call.MakeTimeOn(landing, EstimateCopies(1, bytes)));
    }
    CO_RETURN_IF_ERROR(writer.Append(message.data()));
    message.Clear();
    CO_ASSIGN_OR_RETURN(more, co_await call.Read(message));
  }
  Tensor tensor;
  if (IsSparse(header)) {
    CO_ASSIGN_OR_RETURN(tensor, co_await FinishSparseUpload(call, landed, memory));
  } else {
    CO_ASSIGN_OR_RETURN(tensor, std::move(writer).Finish());
    landed.writer.reset();
  }
  co_return co_await StoreTensor(call, std::move(tensor), *home, header.options());
}

absl::StatusOr<StreamReader> ReadRange(const Tensor& tensor, const v1::DownloadRequest& request) {
  const int64_t size = SizeBytes(tensor);
  const int64_t offset = request.offset();
  if (offset < 0 || offset > size) {
    return Error(Reason::kInvalidArgument, "offset ", offset, " is outside the tensor's ", size,
                 " bytes");
  }
  const int64_t length = request.has_length() ? request.length() : size - offset;
  if (length < 0 || length > size - offset) {
    return Error(Reason::kInvalidArgument, "length ", length, " from offset ", offset,
                 " is outside the tensor's ", size, " bytes");
  }
  return StreamReader(tensor, offset, length);
}

Task<> Download(Call& call) {
  v1::DownloadRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  if (request.release()) {
    CO_RETURN_IF_ERROR(call.CheckMayWrite());
  }
  CO_ASSIGN_OR_RETURN(const Snapshot snapshot,
                      co_await TakeSnapshot(call, request.handle(), IfVersionOf(request)));
  CO_ASSIGN_OR_RETURN(StreamReader reader, ReadRange(snapshot.record.tensor, request));
  v1::DownloadResponse message;
  DescribeRecord(snapshot.record, call.runtime(), *message.mutable_header());
  Device& home = call.runtime().devices.Holding(snapshot.record.tensor);
  do {
    if (!home.is_cpu()) {
      CO_RETURN_IF_ERROR(co_await call.MakeTimeOn(home, EstimateCopies(1, kChunkBytes)));
    }
    message.set_data(reader.Next());
    CO_RETURN_IF_ERROR(reader.status());
    CO_RETURN_IF_ERROR(co_await call.Write(message));
    message.Clear();
  } while (reader.remaining() > 0);
  if (request.release()) call.store().Discard(snapshot.receipt);
  co_return absl::OkStatus();
}

Task<> Describe(Call& call) {
  v1::DescribeRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  v1::Resident response;
  Runtime& runtime = call.runtime();
  absl::Status alive;
  CO_RETURN_IF_ERROR(call.store().Describe(request.handle(), [&](const Store::Record& record) {
    alive = runtime.devices.CheckAlive(record.tensor);
    DescribeRecord(record, runtime, response);
  }));
  CO_RETURN_IF_ERROR(alive);
  call.Respond(response);
  co_return absl::OkStatus();
}

Task<> List(Call& call) {
  v1::ListRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  const int size = request.page_size();
  if (size < 0)
    co_return Error(Reason::kInvalidArgument, "page_size is ", size, ", which is negative");
  v1::ListResponse response;
  const bool more = call.store().List(
      request.page_token(), size == 0 ? kLargestPage : std::min(size, kLargestPage),
      [&](const Store::Record& record) {
        DescribeRecord(record, call.runtime(), *response.add_tensors());
      });
  if (more) response.set_next_page_token(response.tensors().rbegin()->handle());
  call.Respond(response);
  co_return absl::OkStatus();
}

Task<> Renew(Call& call) {
  v1::RenewRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  std::optional<Store::Duration> lease;
  if (request.has_lease_seconds()) {
    CO_RETURN_IF_ERROR(call.CheckMayWrite("leave out lease_seconds"));
    CO_ASSIGN_OR_RETURN(lease, DecodeLease(request.lease_seconds()));
  }
  CO_RETURN_IF_ERROR(co_await call.MakeTimeFor(request.handles_size() * kHandleCost));
  v1::RenewResponse response;
  for (const std::string& handle : request.handles()) {
    if (!call.store().Renew(handle, lease)) response.add_missing(handle);
  }
  call.Respond(response);
  co_return absl::OkStatus();
}

Task<> Release(Call& call) {
  CO_RETURN_IF_ERROR(call.CheckMayWrite());
  v1::ReleaseRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  for (const std::string& prefix : request.handle_prefixes()) {
    CO_RETURN_IF_ERROR(WithContext("handle_prefixes", CheckHandlePrefix(prefix)));
  }
  const int64_t names = request.handles_size() + request.handle_prefixes_size();
  CO_RETURN_IF_ERROR(co_await call.MakeTimeFor(names * kHandleCost));
  Store& store = call.store();
  v1::ReleaseResponse response;
  for (const std::string& handle : request.handles()) {
    if (!store.Release(handle)) response.add_missing(handle);
  }
  for (const std::string& prefix : request.handle_prefixes()) {
    const std::vector<std::string> handles = store.HandlesStartingWith(prefix);
    CO_RETURN_IF_ERROR(co_await call.MakeTimeFor(std::ssize(handles) * kHandleCost));
    for (const std::string& handle : handles) store.Release(handle);
  }
  call.Respond(response);
  co_return absl::OkStatus();
}

}  // namespace

void AddTensorService(Methods& methods) {
  using enum Method::Traffic;
  const std::string service = "/tensord.v1.TensorService/";
  methods[service + "Put"] = {kTensors, Put};
  methods[service + "Get"] = {.traffic = kTensors, .serve = Get, .serves_while_stopping = true};
  methods[service + "Copy"] = {kTensors, Copy};
  methods[service + "Upload"] = {kTensorStream, Upload};
  methods[service + "Download"] = {
      .traffic = kTensorStream, .serve = Download, .serves_while_stopping = true};
  methods[service + "Describe"] = {kControl, Describe};
  methods[service + "List"] = {kControl, List};
  methods[service + "Renew"] = {kControl, Renew};
  methods[service + "Release"] = {
      .traffic = kControl, .serve = Release, .serves_while_stopping = true};
}

}  // namespace tensord
