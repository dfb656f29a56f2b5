// The methods of Connection that measure the server.

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/cpp/benchmark.h"
#include "client/cpp/connection.h"
#include "client/cpp/internal/messages.h"
#include "client/cpp/internal/prototypes.h"
#include "client/cpp/internal/session.h"
#include "client/cpp/internal/transfer.h"
#include "google/protobuf/json/json.h"
#include "tensord/v1/benchmark_service.pb.h"

namespace tensord::inline client {
namespace {

using google::protobuf::DownCastMessage;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Doubles lose digits, which does no harm: the arguments themselves replace what comes back.
void EncodeParameter(const Argument& argument, google::protobuf::Struct& parameters) {
  const auto field = [&]() -> google::protobuf::Value& {
    return (*parameters.mutable_fields())[argument.name];
  };
  const Argument::Variant& value = argument.value;
  if (const auto* number = std::get_if<int64_t>(&value)) field().set_number_value(*number);
  if (const auto* number = std::get_if<double>(&value)) field().set_number_value(*number);
  if (const auto* operand = std::get_if<Value>(&value); operand != nullptr && operand->scalar()) {
    field().set_number_value(ToComplex(*operand->scalar()).real());
  }
  if (const auto* flag = std::get_if<bool>(&value)) field().set_bool_value(*flag);
  if (const auto* text = std::get_if<std::string>(&value)) field().set_string_value(*text);
  if (const auto* list = std::get_if<IntList>(&value); list != nullptr && list->values()) {
    google::protobuf::ListValue& items = *field().mutable_list_value();
    for (int64_t item : *list->values()) items.add_values()->set_number_value(item);
  }
}

void EncodeRecipe(const OperandRecipe& recipe, v1::Recipe& message) {
  if (recipe.size) message.set_size(*recipe.size);
  for (const auto& [name, shape] : recipe.shapes) {
    (*message.mutable_shapes())[name].mutable_values()->Assign(shape.begin(), shape.end());
  }
  if (recipe.dtype) message.set_dtype(EncodeDType(*recipe.dtype));
  if (recipe.index_dtype) message.set_index_dtype(EncodeDType(*recipe.index_dtype));
  if (recipe.density) message.set_density(*recipe.density);
  if (recipe.layout == Storage::kCoo) message.set_layout(v1::LAYOUT_COO);
  if (recipe.layout == Storage::kCsr) message.set_layout(v1::LAYOUT_CSR);
  if (recipe.unsorted) message.set_unsorted(*recipe.unsorted);
  message.set_skew(recipe.skew);
  message.set_whole_slices(recipe.whole_slices);
  if (recipe.list_length) message.set_list_length(*recipe.list_length);
  message.set_seed(recipe.seed);
  for (const Argument& argument : recipe.arguments) {
    EncodeParameter(argument, *message.mutable_parameters());
  }
}

// Reads one field of a request whose resident tensors now belong to this client.
struct FieldReader {
  absl::StatusOr<Value> Operand(const Message& message) const {
    const auto& tensor = DownCastMessage<v1::Tensor>(message);
    if (tensor.has_scalar()) return DecodeScalar(tensor.scalar());
    ABSL_ASSIGN_OR_RETURN(ResidentInfo info, DecodeResident(tensor.resident()));
    return Value(Resident(std::move(info), session.keeper));
  }

  absl::StatusOr<Argument::Variant> Read(ParameterType type) const {
    const google::protobuf::Reflection& fields = *request.GetReflection();
    switch (type) {
      case ParameterType::kTensor:
        return Operand(fields.GetMessage(request, field));
      case ParameterType::kTensorList: {
        std::vector<Value> items;
        for (int i = 0; i < fields.FieldSize(request, field); ++i) {
          ABSL_ASSIGN_OR_RETURN(items.emplace_back(),
                                Operand(fields.GetRepeatedMessage(request, field, i)));
        }
        return Argument::Variant(std::move(items));
      }
      case ParameterType::kScalar: {
        const auto& message = DownCastMessage<v1::Scalar>(fields.GetMessage(request, field));
        ABSL_ASSIGN_OR_RETURN(const Scalar scalar, DecodeScalar(message));
        return Argument::Variant(std::in_place_type<std::optional<Scalar>>, scalar);
      }
      case ParameterType::kIntList: {
        const auto& items =
            DownCastMessage<v1::IntList>(fields.GetMessage(request, field)).values();
        return Argument::Variant(IntList(std::vector<int64_t>(items.begin(), items.end())));
      }
      case ParameterType::kInt:
        return Argument::Variant(fields.GetInt64(request, field));
      case ParameterType::kDouble:
        return Argument::Variant(fields.GetDouble(request, field));
      case ParameterType::kBool:
        return Argument::Variant(fields.GetBool(request, field));
      case ParameterType::kString:
        break;
    }
    if (field->enum_type() == nullptr) return Argument::Variant(fields.GetString(request, field));
    ABSL_ASSIGN_OR_RETURN(const DType dtype,
                          DecodeDType(static_cast<v1::DType>(fields.GetEnumValue(request, field))));
    return Argument::Variant(std::string(DTypeName(dtype)));
  }

  const Session& session;
  const Message& request;
  const FieldDescriptor* field;
};

absl::StatusOr<Arguments> DecodeRequest(const Session& session, const OpSchema& op,
                                        const google::protobuf::Any& packed) {
  const std::unique_ptr<Message> request(RequestPrototype(op).New());
  if (!packed.UnpackTo(request.get())) {
    return absl::InternalError(absl::StrCat("cannot parse the request made for ", op.name));
  }
  Arguments arguments;
  for (const ParameterSchema& parameter : op.parameters) {
    const FieldDescriptor* field = request->GetDescriptor()->FindFieldByName(parameter.name);
    if (field->has_presence() && !request->GetReflection()->HasField(*request, field)) continue;
    const FieldReader reader = {session, *request, field};
    ABSL_ASSIGN_OR_RETURN(Argument::Variant value, reader.Read(parameter.type));
    arguments.push_back({parameter.name, std::move(value)});
  }
  return arguments;
}

// A newer server may know more dtypes.
std::string NameOf(v1::DType dtype) {
  const absl::StatusOr<DType> known = DecodeDType(dtype);
  return std::string(known.ok() ? DTypeName(*known) : "unknown");
}

std::vector<BenchmarkResult::TensorSummary> DecodeSummaries(
    const google::protobuf::RepeatedPtrField<v1::TensorSummary>& messages) {
  std::vector<BenchmarkResult::TensorSummary> tensors;
  for (const v1::TensorSummary& tensor : messages) {
    tensors.push_back({.name = tensor.name(),
                       .dtype = NameOf(tensor.dtype()),
                       .shape = {tensor.shape().begin(), tensor.shape().end()},
                       .layout = std::string(StorageName(DecodeStorage(tensor.layout()))),
                       .nnz = tensor.nnz(),
                       .unsorted = tensor.unsorted(),
                       .size_bytes = tensor.size_bytes()});
  }
  return tensors;
}

std::optional<double> If(bool present, double value) {
  return present ? std::optional(value) : std::nullopt;
}

BenchmarkResult DecodeResult(const v1::BenchmarkResponse& response) {
  const v1::Platform& platform = response.platform();
  const v1::Timing& timing = response.timing();
  const v1::Interference& others = response.interference();
  BenchmarkResult result = {
      .platform = {platform.device(), platform.hardware(), platform.threads(), platform.version(),
                   platform.build()},
      .operands = DecodeSummaries(response.operands()),
      .results = DecodeSummaries(response.results()),
      .timing = {timing.median_nanos(), timing.min_nanos(), timing.p10_nanos(), timing.p90_nanos(),
                 timing.max_nanos(), timing.first_nanos(), timing.runs(), timing.uncertainty(),
                 timing.stable(), timing.operands_cached()},
      .bytes = response.bytes(),
      .flops = response.flops(),
      .gigabytes_per_second = response.gigabytes_per_second(),
      .gigaflops_per_second = response.gigaflops_per_second(),
      .copy_share = If(response.has_copy_share(), response.copy_share()),
      .fma_share = If(response.has_fma_share(), response.fma_share()),
      .interference = {others.disturbed(), others.other_calls(),
                       If(others.has_other_process_share(), others.other_process_share())}};
  for (const auto& [name, value] : response.parameters().fields()) {
    // JSON has no NaN or infinity.
    if (!google::protobuf::json::MessageToJsonString(value, &result.parameters[name]).ok()) {
      result.parameters[name] = absl::StrCat("\"", value.number_value(), "\"");
    }
  }
  if (response.has_ceilings()) {
    const v1::Ceilings& ceilings = response.ceilings();
    result.ceilings = BenchmarkResult::Ceilings{
        ceilings.copy_gigabytes_per_second(), ceilings.copy_at_size_gigabytes_per_second(),
        ceilings.fma_gigaflops_per_second(), NameOf(ceilings.fma_dtype()), ceilings.disturbed()};
  }
  return result;
}

}  // namespace

absl::StatusOr<Arguments> Connection::MakeOperands(std::string_view op, const OperandRecipe& recipe,
                                                   const CallOptions& options) const {
  ABSL_ASSIGN_OR_RETURN(const OpSchema* schema, FindOp(op));
  const Limits limits = LimitsOf(options);
  v1::MakeOperandsRequest request;
  request.set_op(schema->name);
  EncodeRecipe(recipe, *request.mutable_recipe());
  request.set_device(options.device);
  if (options.lease) request.set_lease_seconds(absl::ToDoubleSeconds(*options.lease));
  request.set_handle_prefix(RandomHandle().substr(0, LeaseKeeper::kPrefixDigits));
  MakeRoom(*session_, options, limits);
  v1::MakeOperandsResponse response;
  const absl::Status status = session_->channel.Call("/tensord.v1.BenchmarkService/MakeOperands",
                                                     request, response, limits);
  const absl::StatusOr<Arguments> made =
      status.ok() ? DecodeRequest(*session_, *schema, response.request()) : status;
  DiscardIfInDoubt(*session_, made.status(), request.handle_prefix());
  ABSL_RETURN_IF_ERROR(made.status());
  Arguments arguments = recipe.arguments;
  for (const Argument& argument : *made) {
    if (std::ranges::count(arguments, argument.name, &Argument::name) == 0) {
      arguments.push_back(argument);
    }
  }
  return arguments;
}

absl::StatusOr<BenchmarkResult> Connection::Benchmark(std::string_view op, Arguments arguments,
                                                      const BenchmarkLimits& bounds,
                                                      const CallOptions& options) const {
  ABSL_ASSIGN_OR_RETURN(const OpSchema* schema, FindOp(op));
  return Benchmark(*schema, std::move(arguments), bounds, options);
}

absl::StatusOr<BenchmarkResult> Connection::Benchmark(const OpSchema& op, Arguments arguments,
                                                      const BenchmarkLimits& bounds,
                                                      const CallOptions& options) const {
  const Limits limits = LimitsOf(options);
  ABSL_RETURN_IF_ERROR(CheckArguments(op, arguments));
  ABSL_ASSIGN_OR_RETURN(const OpRequest call,
                        EncodeRequest(op, arguments, options, Encoding::kRaw));
  v1::BenchmarkRequest request;
  request.set_op(op.name);
  if (!request.mutable_request()->PackFrom(*call.message)) {
    return absl::InvalidArgumentError("the operands are too large for a request; Put them first");
  }
  request.set_device(options.device);
  request.set_allow_tf32(call.options->allow_tf32());
  request.set_priority(call.options->priority());
  if (bounds.max_time) request.set_max_seconds(absl::ToDoubleSeconds(*bounds.max_time));
  if (bounds.min_runs) request.set_min_runs(*bounds.min_runs);
  if (bounds.max_runs) request.set_max_runs(*bounds.max_runs);
  if (bounds.tolerance) request.set_tolerance(*bounds.tolerance);
  request.set_skip_ceilings(bounds.skip_ceilings);
  // A release that came later would disturb the runs.
  session_->keeper->AwaitReleases(0, limits.deadline);
  v1::BenchmarkResponse response;
  ABSL_RETURN_IF_ERROR(
      session_->channel.Call("/tensord.v1.BenchmarkService/Benchmark", request, response, limits));
  return DecodeResult(response);
}

absl::StatusOr<ServerActivity> Connection::ReadActivity(const CallOptions& options) const {
  v1::ReadActivityResponse response;
  ABSL_RETURN_IF_ERROR(session_->channel.Call("/tensord.v1.BenchmarkService/ReadActivity",
                                              v1::ReadActivityRequest(), response,
                                              LimitsOf(options)));
  return ServerActivity{
      response.calls(), If(response.has_other_process_seconds(), response.other_process_seconds()),
      If(response.has_processor_seconds(), response.processor_seconds()), response.running_calls()};
}

}  // namespace tensord::inline client
