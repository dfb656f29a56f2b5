#include "client/cpp/internal/messages.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "client/cpp/internal/program_state.h"
#include "client/cpp/internal/prototypes.h"
#include "codec/status.h"
#include "codec/transport.h"
#include "google/protobuf/json/json.h"
#include "kernels/core/error.h"

namespace tensord::inline client {
namespace {

using google::protobuf::DownCastMessage;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// In the order of ParameterType.
constexpr std::array kTypeNames = {
    "a Value", "a std::vector<Value>", "a Scalar", "an int64_t", "an IntList", "a double", "a bool",
    "a string"};

template <typename... Parts>
absl::Status Invalid(const OpSchema& op, const Parts&... parts) {
  return Error(Reason::kInvalidArgument, op.name, ": ", parts...);
}

void ConvertNumber(ParameterType type, Argument::Variant& value) {
  std::optional<Scalar> number;
  std::visit(
      [&]<typename T>(const T& held) {
        if constexpr (std::is_arithmetic_v<T>) number = held;
      },
      value);
  if (!number) return;
  if (type == ParameterType::kTensor) value.emplace<Value>(*number);
  if (type == ParameterType::kScalar) value.emplace<std::optional<Scalar>>(number);
  if (type == ParameterType::kDouble) value.emplace<double>(ToComplex(*number).real());
}

using OperandEncoder = absl::FunctionRef<absl::Status(const Value&, v1::Tensor&)>;

// Sets one field of a request.
struct FieldWriter {
  template <typename T>
  T& Child() const {
    return DownCastMessage<T>(field->is_repeated() ? *reflection().AddMessage(request, field)
                                                   : *reflection().MutableMessage(request, field));
  }
  const google::protobuf::Reflection& reflection() const { return *request->GetReflection(); }

  void operator()(const Value& value) const {
    if (!value.empty()) status = encode(value, Child<v1::Tensor>());
  }
  void operator()(const std::vector<Value>& values) const {
    for (const Value& value : values) {
      status.Update(encode(value, Child<v1::Tensor>()));
    }
  }
  void operator()(const std::optional<Scalar>& value) const {
    if (value) EncodeScalar(*value, Child<v1::Scalar>());
  }
  void operator()(const IntList& list) const {
    if (const auto& values = list.values()) {
      Child<v1::IntList>().mutable_values()->Assign(values->begin(), values->end());
    }
  }
  void operator()(int64_t value) const { reflection().SetInt64(request, field, value); }
  void operator()(double value) const { reflection().SetDouble(request, field, value); }
  void operator()(bool value) const { reflection().SetBool(request, field, value); }
  void operator()(const std::string& value) const {
    if (field->enum_type() == nullptr) return reflection().SetString(request, field, value);
    const std::optional<DType> dtype = ParseDType(value);
    if (dtype) return reflection().SetEnumValue(request, field, EncodeDType(*dtype));
    status = Error(Reason::kInvalidArgument, Quoted(value), " is not a dtype, such as float32");
  }

  Message* request;
  const FieldDescriptor* field;
  OperandEncoder encode;
  absl::Status& status;
};

absl::StatusOr<std::unique_ptr<Message>> EncodeFields(const OpSchema& op,
                                                      const Arguments& arguments,
                                                      OperandEncoder encode) {
  std::unique_ptr<Message> request(RequestPrototype(op).New());
  absl::Status status;
  for (const Argument& argument : arguments) {
    const FieldDescriptor* field = request->GetDescriptor()->FindFieldByName(argument.name);
    std::visit(FieldWriter{request.get(), field, encode, status}, argument.value);
    if (!status.ok()) return WithContext(op.name, WithContext(argument.name, status));
  }
  return request;
}

absl::StatusOr<std::unique_ptr<Message>> EncodeRun(const ProgramState& program,
                                                   const Arguments& arguments, Encoding encoding) {
  auto request = std::make_unique<v1::RunRequest>();
  if (program.id.empty()) {
    *request->mutable_program() = program.message;
  } else {
    request->set_program_id(program.id);
  }
  for (const auto& [name, value] : arguments) {
    const absl::Status status =
        EncodeValue(std::get<Value>(value), encoding, (*request->mutable_inputs())[name]);
    if (!status.ok()) return WithContext("Run", WithContext(name, status));
  }
  return request;
}

v1::CallOptions& OptionsIn(Message& request) {
  const FieldDescriptor* field = request.GetDescriptor()->FindFieldByName("options");
  return DownCastMessage<v1::CallOptions>(
      *request.GetReflection()->MutableMessage(&request, field));
}

void OwnData(v1::Dense& part) {
  if (part.has_data()) part.set_data(OwnedCopy(part.data()));
}

void OwnData(v1::Sparse& sparse) {
  OwnData(*sparse.mutable_values());
  if (sparse.has_indices()) OwnData(*sparse.mutable_indices());
  if (sparse.has_row_offsets()) OwnData(*sparse.mutable_row_offsets());
  if (sparse.has_columns()) OwnData(*sparse.mutable_columns());
}

}  // namespace

absl::Status CheckArguments(const OpSchema& op, Arguments& arguments) {
  for (Argument& argument : arguments) {
    const auto parameter = std::ranges::find(op.parameters, argument.name, &ParameterSchema::name);
    if (parameter == op.parameters.end()) {
      return Invalid(op, "there is no parameter ", Quoted(argument.name));
    }
    // An asynchronous call outlives its caller's strings.
    argument.name = parameter->name;
    const auto expected = static_cast<size_t>(parameter->type);
    if (argument.value.index() != expected) ConvertNumber(parameter->type, argument.value);
    if (argument.value.index() != expected) {
      return Invalid(op, argument.name, " takes ", kTypeNames[expected], ", not ",
                     kTypeNames[argument.value.index()]);
    }
  }
  for (const ParameterSchema& parameter : op.parameters) {
    const auto count = std::ranges::count(arguments, parameter.name, &Argument::name);
    if (count > 1) return Invalid(op, parameter.name, " is given twice");
    if (count == 0 && parameter.required) return Invalid(op, parameter.name, " is required");
  }
  return absl::OkStatus();
}

void EncodeOptions(const CallOptions& options, v1::CallOptions& message) {
  if (!options.device.empty()) message.set_device(options.device);
  message.set_keep(options.keep.value_or(false));
  for (const Target& target : options.out) EncodeTarget(target, *message.add_out());
  if (options.priority == CallPriority::kLow) message.set_priority(v1::PRIORITY_LOW);
  if (options.priority == CallPriority::kHigh) message.set_priority(v1::PRIORITY_HIGH);
  message.set_allow_tf32(options.allow_tf32);
  if (!options.merge) message.set_merge(false);
  if (options.lease) message.set_lease_seconds(absl::ToDoubleSeconds(*options.lease));
  for (const std::string& handle : options.handles) message.add_handles(handle);
}

std::span<Value> OperandsIn(Argument& argument) {
  if (auto* value = std::get_if<Value>(&argument.value)) return {value, 1};
  if (auto* values = std::get_if<std::vector<Value>>(&argument.value)) return *values;
  return {};
}

absl::StatusOr<OpRequest> EncodeRequest(const OpSchema& op, const Arguments& arguments,
                                        const CallOptions& options, Encoding encoding) {
  OpRequest request;
  if (op.program != nullptr) {
    ABSL_ASSIGN_OR_RETURN(request.message, EncodeRun(*op.program, arguments, encoding));
  } else {
    const auto encode = [&](const Value& value, v1::Tensor& message) {
      return EncodeValue(value, encoding, message);
    };
    ABSL_ASSIGN_OR_RETURN(request.message, EncodeFields(op, arguments, encode));
  }
  request.options = &OptionsIn(*request.message);
  EncodeOptions(options, *request.options);
  return request;
}

absl::Status EncodeStep(const OpSchema& op, const Arguments& arguments, const CallOptions& options,
                        uint64_t maker, bool as_refs, v1::Step& step) {
  const auto encode = [&](const Value& value, v1::Tensor& message) {
    const StandIn* stand_in = value.stand_in();
    if (stand_in == nullptr || stand_in->maker != maker)
      return EncodeValue(value, Encoding::kRaw, message);
    *(as_refs ? message.mutable_ref() : message.mutable_resident()->mutable_handle()) =
        stand_in->name;
    return absl::OkStatus();
  };
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Message> request,
                        EncodeFields(op, arguments, encode));
  v1::CallOptions own;
  EncodeOptions(options, own);
  if (own.ByteSizeLong() > 0) OptionsIn(*request) = std::move(own);
  step.set_op(op.name);
  if (request->SerializeToString(step.mutable_request()->mutable_value())) return absl::OkStatus();
  return Invalid(op, "the operands are too large for a step; Put them first");
}

absl::Status EncodeValue(const Value& value, Encoding encoding, v1::Tensor& message) {
  if (value.resident() != nullptr) {
    message.mutable_resident()->set_handle(value.resident()->handle());
  } else if (value.scalar() != nullptr) {
    EncodeScalar(*value.scalar(), *message.mutable_scalar());
  } else {
    ABSL_ASSIGN_OR_RETURN(const Tensor tensor, value.ToTensor());
    EncodeTensor(tensor, encoding, message);
    if (LacksOwner(tensor)) {
      message.has_dense() ? OwnData(*message.mutable_dense()) : OwnData(*message.mutable_sparse());
    }
  }
  return absl::OkStatus();
}

void EncodeTarget(const Target& target, v1::Target& message) {
  message.set_handle(target.tensor.handle());
  if (target.if_version) message.set_if_version(*target.if_version);
}

Storage DecodeStorage(v1::Layout layout) {
  if (layout == v1::LAYOUT_COO) return Storage::kCoo;
  return layout == v1::LAYOUT_CSR ? Storage::kCsr : Storage::kDense;
}

absl::StatusOr<ResidentInfo> DecodeResident(const v1::Resident& message) {
  ABSL_ASSIGN_OR_RETURN(const DType dtype, DecodeDType(message.dtype()));
  return ResidentInfo{.handle = message.handle(),
                      .dtype = dtype,
                      .shape = Shape(message.shape().begin(), message.shape().end()),
                      .storage = DecodeStorage(message.layout()),
                      .nnz = message.nnz(),
                      .size_bytes = message.size_bytes(),
                      .version = message.version(),
                      .device = message.device(),
                      .lease = absl::Seconds(message.lease_seconds())};
}

absl::Cord OwnedCopy(const absl::Cord& bytes) { return absl::Cord(std::string(bytes)); }

absl::StatusOr<std::string> RequestToJson(const OpSchema& op, const Arguments& arguments,
                                          const CallOptions& options) {
  // Number lists can be read and edited, and make the server answer in lists too.
  constexpr size_t kMostListedBytes = size_t{256} << 10;
  ABSL_ASSIGN_OR_RETURN(const OpSchema* known, op.program != nullptr ? &op : FindOp(op.name));
  Arguments checked = arguments;
  ABSL_RETURN_IF_ERROR(CheckArguments(*known, checked));
  ABSL_ASSIGN_OR_RETURN(OpRequest request, EncodeRequest(*known, checked, options, Encoding::kRaw));
  const size_t raw_bytes = request.message->ByteSizeLong();
  if (std::cmp_greater(raw_bytes, kMaxRequestBytes)) {
    return Error(Reason::kTooLarge, op.name, ": the request takes ", FormatBytes(raw_bytes),
                 ", over the limit of ", FormatBytes(kMaxRequestBytes),
                 "; put the operands on the server and pass their handles");
  }
  if (raw_bytes <= kMostListedBytes) {
    ABSL_ASSIGN_OR_RETURN(request, EncodeRequest(*known, checked, options, Encoding::kLists));
  }
  Message& message = *request.message;
  if (request.options->ByteSizeLong() == 0) {
    message.GetReflection()->ClearField(&message,
                                        message.GetDescriptor()->FindFieldByName("options"));
  }
  std::string json;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(
      message, &json, {.preserve_proto_field_names = true}));
  return json;
}

}  // namespace tensord::inline client
