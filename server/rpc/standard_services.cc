// Health and reflection. gRPC's own versions slow every other call, cannot list a generic service,
// and serve descriptors without their comments.

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "codec/status.h"
#include "grpc/health/v1/health.pb.h"
#include "grpc/reflection/v1/reflection.pb.h"
#include "server/rpc/services.h"

namespace tensord {
namespace {

using google::protobuf::FileDescriptor;
using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;
using grpc::reflection::v1::ServerReflectionRequest;
using grpc::reflection::v1::ServerReflectionResponse;

// Rough nanoseconds for one answer of reflection, for the scheduler.
constexpr int64_t kReflectionCost = 1'000'000;

constexpr unsigned char kServedSchema[] = {
#include "served_schema.inc"
};

struct Schema {
  google::protobuf::DescriptorPool pool;
  // Serialized with their comments.
  absl::flat_hash_map<const FileDescriptor*, std::string> files;
  std::vector<std::string> services;
};

// Built on first use, which keeps it out of the start-up time.
const Schema& GetSchema() {
  static const Schema* const kSchema = [] {
    auto* schema = new Schema;
    google::protobuf::FileDescriptorSet set;
    CHECK(set.ParseFromArray(kServedSchema, sizeof(kServedSchema)));
    for (const google::protobuf::FileDescriptorProto& proto : set.file()) {
      const FileDescriptor* file = schema->pool.BuildFile(proto);
      schema->files[file] = proto.SerializeAsString();
      for (int i = 0; i < file->service_count(); ++i) {
        schema->services.emplace_back(file->service(i)->full_name());
      }
    }
    return schema;
  }();
  return *kSchema;
}

bool IsServed(std::string_view service) {
  return service.empty() || std::ranges::count(GetSchema().services, service) > 0;
}

HealthCheckResponse::ServingStatus HealthOf(const Runtime& runtime) {
  return runtime.stopping ? HealthCheckResponse::NOT_SERVING : HealthCheckResponse::SERVING;
}

Task<> Check(Call& call) {
  HealthCheckRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  if (!IsServed(request.service())) {
    co_return absl::NotFoundError(absl::StrCat("unknown service ", Quoted(request.service())));
  }
  HealthCheckResponse response;
  response.set_status(HealthOf(call.runtime()));
  call.Respond(response);
  co_return absl::OkStatus();
}

Task<> Watch(Call& call) {
  HealthCheckRequest request;
  CO_RETURN_IF_ERROR(co_await call.ReadRequest(request));
  HealthCheckResponse response;
  response.set_status(IsServed(request.service()) ? HealthOf(call.runtime())
                                                  : HealthCheckResponse::SERVICE_UNKNOWN);
  CO_RETURN_IF_ERROR(co_await call.Write(response));
  CO_RETURN_IF_ERROR(co_await call.WaitUntilStopping());
  if (response.status() == HealthCheckResponse::SERVING) {
    response.set_status(HealthCheckResponse::NOT_SERVING);
    CO_RETURN_IF_ERROR(co_await call.Write(response));
  }
  co_return absl::UnavailableError("the server is stopping");
}

absl::Status AnswerWithFile(const FileDescriptor* file, std::string_view name,
                            ServerReflectionResponse& response) {
  if (file == nullptr)
    return absl::NotFoundError(absl::StrCat(Quoted(name), " is not in the schema"));
  std::vector<const FileDescriptor*> files = {file};
  for (size_t next = 0; next < files.size(); ++next) {
    response.mutable_file_descriptor_response()->add_file_descriptor_proto(
        GetSchema().files.at(files[next]));
    for (int i = 0; i < files[next]->dependency_count(); ++i) {
      const FileDescriptor* imported = files[next]->dependency(i);
      if (std::ranges::count(files, imported) == 0) files.push_back(imported);
    }
  }
  return absl::OkStatus();
}

absl::Status Answer(const ServerReflectionRequest& request, ServerReflectionResponse& response) {
  const Schema& schema = GetSchema();
  switch (request.message_request_case()) {
    case ServerReflectionRequest::kListServices:
      for (const std::string& service : schema.services) {
        response.mutable_list_services_response()->add_service()->set_name(service);
      }
      return absl::OkStatus();
    case ServerReflectionRequest::kFileByFilename:
      return AnswerWithFile(schema.pool.FindFileByName(request.file_by_filename()),
                            request.file_by_filename(), response);
    case ServerReflectionRequest::kFileContainingSymbol:
      return AnswerWithFile(schema.pool.FindFileContainingSymbol(request.file_containing_symbol()),
                            request.file_containing_symbol(), response);
    case ServerReflectionRequest::kAllExtensionNumbersOfType: {
      const std::string& type = request.all_extension_numbers_of_type();
      if (schema.pool.FindMessageTypeByName(type) == nullptr) {
        return AnswerWithFile(nullptr, type, response);
      }
      response.mutable_all_extension_numbers_response()->set_base_type_name(type);
      return absl::OkStatus();
    }
    case ServerReflectionRequest::kFileContainingExtension:
      return absl::NotFoundError("the schema has no extensions");
    case ServerReflectionRequest::MESSAGE_REQUEST_NOT_SET:
      break;
  }
  return absl::InvalidArgumentError("the request asks nothing");
}

Task<> Reflect(Call& call) {
  while (true) {
    ServerReflectionResponse response;
    ServerReflectionRequest& request = *response.mutable_original_request();
    CO_ASSIGN_OR_RETURN(const bool more, co_await call.Read(request));
    if (!more) co_return absl::OkStatus();
    CO_RETURN_IF_ERROR(co_await call.MakeTimeFor(kReflectionCost));
    response.set_valid_host(request.host());
    if (const absl::Status status = Answer(request, response); !status.ok()) {
      response.mutable_error_response()->set_error_code(status.raw_code());
      response.mutable_error_response()->set_error_message(status.message());
    }
    CO_RETURN_IF_ERROR(co_await call.Write(response));
  }
}

}  // namespace

void AddStandardServices(Methods& methods) {
  using enum Method::Traffic;
  for (const auto& [name, serve] : {std::pair("Check", &Check), std::pair("Watch", &Watch)}) {
    methods[absl::StrCat("/grpc.health.v1.Health/", name)] = {
        .traffic = kControl, .serve = serve, .needs_token = false, .serves_while_stopping = true};
  }
  methods["/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"] = {kControl, Reflect};
  methods["/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"] = {kControl, Reflect};
}

}  // namespace tensord
