#include "server/rpc/op_binding.h"

#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "codec/status.h"
#include "kernels/core/error.h"
#include "kernels/ops/rules.h"
#include "tensord/v1/op_service.pb.h"

namespace tensord {
namespace {

using google::protobuf::DownCastMessage;
using google::protobuf::FieldDescriptor;

// Nothing else refers to the service's file, so the linker would leave it out.
[[gnu::used]] const void* const kServiceFile =
    &descriptor_table_tensord_2fv1_2fop_5fservice_2eproto;

using Bindings = absl::flat_hash_map<std::string_view, OpBinding>;

absl::StatusOr<Bindings> BindAll() {
  Bindings bindings;
  for (const Op& op : AllOps()) {
    const google::protobuf::MethodDescriptor* rpc = OpServiceDescriptor().FindMethodByName(op.name);
    if (rpc == nullptr) return absl::InternalError(absl::StrCat(op.name, " has a row but no RPC"));
    ABSL_ASSIGN_OR_RETURN(OpBinding binding, OpBinding::Create(op, *rpc->input_type()));
    bindings.emplace(op.name, std::move(binding));
  }
  return bindings;
}

const absl::StatusOr<Bindings>& AllBindings() {
  static const auto* const kBindings = new absl::StatusOr<Bindings>(BindAll());
  return *kBindings;
}

}  // namespace

absl::Status DecodeInto(Operand& place, const v1::Tensor& message,
                        absl::FunctionRef<std::string()> field, Parameter::Role role,
                        MemoryPool& pool, OpArguments& arguments) {
  if (message.has_resident() || message.has_ref()) {
    arguments.references.emplace_back(
        field(), message.has_ref() ? message.ref() : message.resident().handle(), &place, role,
        message.has_ref());
    return absl::OkStatus();
  }
  absl::StatusOr<Operand> operand = DecodeOperand(
      message, pool, role == Parameter::Role::kIndex ? DType::kInt64 : DType::kFloat64);
  if (!operand.ok()) return AtField(field(), operand.status());
  place = *std::move(operand);
  if (message.has_scalar()) return absl::OkStatus();
  if (!arguments.encoding) arguments.encoding = EncodingOf(message);
  arguments.inline_bytes += message.has_dense() ? std::get<Dense>(place).size_bytes()
                                                : std::get<Sparse>(place).size_bytes();
  return absl::OkStatus();
}

std::optional<OpBinding::Type> OpBinding::TypeOf(const FieldDescriptor& field) {
  if (field.message_type() == v1::Tensor::descriptor()) {
    return field.is_repeated() ? Type::kTensors : Type::kTensor;
  }
  if (field.is_repeated()) return std::nullopt;
  if (field.message_type() == v1::Scalar::descriptor()) return Type::kScalar;
  if (field.message_type() == v1::IntList::descriptor()) return Type::kIntList;
  if (field.enum_type() == v1::DType_descriptor()) return Type::kDType;
  if (field.type() == FieldDescriptor::TYPE_INT64) return Type::kInt;
  if (field.type() == FieldDescriptor::TYPE_DOUBLE) return Type::kDouble;
  if (field.type() == FieldDescriptor::TYPE_BOOL) return Type::kBool;
  if (field.type() == FieldDescriptor::TYPE_STRING) return Type::kString;
  return std::nullopt;
}

absl::StatusOr<OpBinding> OpBinding::Create(const Op& op,
                                            const google::protobuf::Descriptor& request) {
  const auto mismatch = [&](std::string_view name) {
    return absl::InternalError(
        absl::StrCat("the row of ", op.name, " does not match ", request.name(), " at ", name));
  };
  OpBinding binding;
  binding.op_ = &op;
  binding.prototype_ =
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(&request);
  binding.reflection_ = binding.prototype_->GetReflection();
  if (request.field_count() != std::ssize(op.parameters) + 1) return mismatch("the field count");
  for (const Parameter& parameter : op.parameters) {
    const FieldDescriptor& field = *request.field(static_cast<int>(binding.fields_.size()));
    const std::optional<Type> type = TypeOf(field);
    if (field.name() != parameter.name || !type) return mismatch(parameter.name);
    binding.fields_.push_back({&field, *type, parameter.role});
  }
  binding.options_ = request.field(request.field_count() - 1);
  if (binding.options_->message_type() != v1::CallOptions::descriptor()) return mismatch("options");
  return binding;
}

std::unique_ptr<OpBinding::Message> OpBinding::NewRequest() const {
  return std::unique_ptr<Message>(prototype_->New());
}

bool OpBinding::HasOptions(const Message& request) const {
  return reflection_->HasField(request, options_);
}

v1::CallOptions OpBinding::TakeOptions(Message& request) const {
  if (!HasOptions(request)) return {};
  return std::move(
      DownCastMessage<v1::CallOptions>(*reflection_->MutableMessage(&request, options_)));
}

void OpBinding::ForEachTensor(const Message& request,
                              absl::FunctionRef<void(const v1::Tensor&)> visit) const {
  for (const Field& field : fields_) {
    if (field.type == Type::kTensor) {
      visit(DownCastMessage<v1::Tensor>(reflection_->GetMessage(request, field.descriptor)));
    }
    if (field.type != Type::kTensors) continue;
    for (int i = 0; i < reflection_->FieldSize(request, field.descriptor); ++i) {
      visit(DownCastMessage<v1::Tensor>(
          reflection_->GetRepeatedMessage(request, field.descriptor, i)));
    }
  }
}

absl::Status OpBinding::Decode(const Message& request, MemoryPool& pool,
                               OpArguments& arguments) const {
  arguments.values.resize(fields_.size());
  for (size_t i = 0; i < fields_.size(); ++i) {
    const FieldDescriptor* descriptor = fields_[i].descriptor;
    if (descriptor->has_presence() && !reflection_->HasField(request, descriptor)) continue;
    ABSL_RETURN_IF_ERROR(DecodeField(request, fields_[i], pool, arguments, arguments.values[i]));
  }
  return absl::OkStatus();
}

absl::Status OpBinding::DecodeField(const Message& request, const Field& field, MemoryPool& pool,
                                    OpArguments& arguments, Argument& value) const {
  const FieldDescriptor* descriptor = field.descriptor;
  const auto message = [&]() -> const Message& {
    return reflection_->GetMessage(request, descriptor);
  };
  switch (field.type) {
    case Type::kTensor:
      return DecodeInto(
          value.emplace<Operand>(), DownCastMessage<v1::Tensor>(message()),
          [&] { return std::string(descriptor->name()); }, field.role, pool, arguments);
    case Type::kTensors: {
      auto& list = value.emplace<std::vector<Operand>>(reflection_->FieldSize(request, descriptor));
      for (int i = 0; i < std::ssize(list); ++i) {
        const Message& element = reflection_->GetRepeatedMessage(request, descriptor, i);
        ABSL_RETURN_IF_ERROR(DecodeInto(
            list[i], DownCastMessage<v1::Tensor>(element),
            [&] { return ItemName(descriptor->name(), i); }, field.role, pool, arguments));
      }
      break;
    }
    case Type::kScalar: {
      const absl::StatusOr<Scalar> scalar = DecodeScalar(DownCastMessage<v1::Scalar>(message()));
      if (!scalar.ok()) return AtField(descriptor->name(), scalar.status());
      value.emplace<Scalar>(*scalar);
      break;
    }
    case Type::kIntList: {
      const auto& list = DownCastMessage<v1::IntList>(message()).values();
      value.emplace<std::vector<int64_t>>(list.begin(), list.end());
      break;
    }
    case Type::kInt:
      value.emplace<int64_t>(reflection_->GetInt64(request, descriptor));
      break;
    case Type::kDouble:
      value.emplace<double>(reflection_->GetDouble(request, descriptor));
      break;
    case Type::kBool:
      value.emplace<bool>(reflection_->GetBool(request, descriptor));
      break;
    case Type::kString:
      value.emplace<std::string>(reflection_->GetString(request, descriptor));
      break;
    case Type::kDType: {
      const auto number = static_cast<v1::DType>(reflection_->GetEnumValue(request, descriptor));
      if (number == v1::DTYPE_UNSPECIFIED) break;
      const absl::StatusOr<DType> dtype = DecodeDType(number);
      if (!dtype.ok()) return AtField(descriptor->name(), dtype.status());
      value.emplace<std::string>(DTypeName(*dtype));
      break;
    }
  }
  return absl::OkStatus();
}

const google::protobuf::ServiceDescriptor& OpServiceDescriptor() {
  return *google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(
      "tensord.v1.OpService");
}

absl::Status CheckBindings() { return AllBindings().status(); }

absl::StatusOr<const OpBinding*> FindBinding(std::string_view name) {
  const Bindings& bindings = *AllBindings();
  if (const auto found = bindings.find(name); found != bindings.end()) return &found->second;
  return Error(Reason::kInvalidArgument, "there is no op ", Quoted(name),
               "; use a name from ListOps, as it is spelled there");
}

absl::Status CheckTypeUrl(const OpBinding& binding, std::string_view url) {
  const std::string_view type = binding.prototype().GetTypeName();
  if (url.substr(url.rfind('/') + 1) == type) return absl::OkStatus();
  return Error(Reason::kInvalidArgument, "request has the type ", Quoted(url), ", but ",
               binding.op().name, " takes ", type);
}

}  // namespace tensord
