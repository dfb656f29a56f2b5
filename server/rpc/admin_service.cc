// AdminService.

#include <chrono>

#include "codec/tensor.h"
#include "codec/transport.h"
#include "kernels/ops/op.h"
#include "server/rpc/op_binding.h"
#include "server/rpc/services.h"
#include "tensord/v1/admin_service.pb.h"

namespace tensord {
namespace {

Task<> ListOps(Call& call) {
  v1::ListOpsRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  v1::ListOpsResponse response;
  const google::protobuf::ServiceDescriptor& service = OpServiceDescriptor();
  for (int i = 0; i < service.method_count(); ++i) {
    const Op* op = FindOp(service.method(i)->name());
    if (op == nullptr) continue;
    v1::OpInfo& info = *response.add_ops();
    info.set_name(op->name);
    for (const DType dtype : kAllDTypes) {
      if (op->dtypes.contains(dtype)) info.add_dtypes(EncodeDType(dtype));
    }
    for (const auto& device : call.runtime().devices.all()) {
      if (device->health().ok()) info.add_devices(device->name());
    }
  }
  call.Respond(response);
  co_return absl::OkStatus();
}

void DescribeDevice(Device& source, const Admission& admission, v1::DeviceInfo& device) {
  Backend& backend = source.backend();
  const Scheduler::Load load = source.scheduler().load();
  const MemoryPool::Stats memory = backend.pool().stats();
  device.set_name(backend.description().name);
  device.set_description(backend.description().hardware);
  device.set_threads(backend.description().threads);
  device.set_memory_limit_bytes(backend.pool().limit());
  device.set_memory_used_bytes(memory.used);
  device.set_memory_pooled_bytes(memory.pooled);
  device.set_memory_peak_bytes(memory.peak_used);
  device.set_running_calls(load.running);
  device.set_waiting_calls(load.waiting + admission.waiting(backend.pool()));
}

void DescribeTenant(const Grant& grant, v1::TenantInfo& tenant) {
  const Quota& quota = grant.store->quota();
  tenant.set_name(grant.tenant);
  tenant.set_read_only(grant.read_only);
  tenant.set_memory_quota_bytes(quota.limit() == Quota::kNone ? 0 : quota.limit());
  tenant.set_resident_bytes(quota.resident());
}

Task<> Info(Call& call) {
  v1::InfoRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  Runtime& runtime = call.runtime();
  const std::chrono::duration<double> uptime = std::chrono::steady_clock::now() - runtime.started;
  v1::InfoResponse response;
  response.set_version(TENSORD_VERSION);
  response.set_resident_tensors(call.store().CountTensors());
  if (call.grant().tenant != kDefaultTenant)
    DescribeTenant(call.grant(), *response.mutable_tenant());
  for (const auto& device : runtime.devices.all()) {
    if (device->health().ok()) DescribeDevice(*device, runtime.admission, *response.add_devices());
  }
  for (const Devices::Unusable& gpu : runtime.devices.unusable()) {
    v1::UnusableDevice& unusable = *response.add_unusable_devices();
    unusable.set_name(gpu.name);
    unusable.set_reason(gpu.reason);
  }
  response.set_uptime_seconds(uptime.count());
  response.set_max_request_bytes(kMaxRequestBytes);
  response.set_default_lease_seconds(runtime.options.lease_seconds);
  call.Respond(response);
  co_return absl::OkStatus();
}

}  // namespace

void AddAdminService(Methods& methods) {
  methods["/tensord.v1.AdminService/ListOps"] = {Method::Traffic::kControl, ListOps};
  methods["/tensord.v1.AdminService/Info"] = {Method::Traffic::kControl, Info};
}

}  // namespace tensord
