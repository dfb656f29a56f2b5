#ifndef TENSORD_SERVER_RPC_OP_BINDING_H_
#define TENSORD_SERVER_RPC_OP_BINDING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "codec/tensor.h"
#include "kernels/ops/op.h"
#include "tensord/v1/call.pb.h"

namespace tensord {

// The parameters of one request, apart from the message.
struct OpArguments {
  // An operand from elsewhere, whose place in `values` is still empty.
  struct Reference {
    std::string field;
    std::string handle;
    Operand* place;
    Parameter::Role role = Parameter::Role::kValue;
    // `handle` is then a name in a program.
    bool is_ref = false;
  };

  // Keeps the room of its lists.
  void Clear() {
    values.clear();
    references.clear();
    encoding.reset();
    inline_bytes = 0;
  }

  std::vector<Argument> values;
  std::vector<Reference> references;
  // Of the first inline tensor.
  std::optional<Encoding> encoding;
  // The memory of the inline tensors.
  int64_t inline_bytes = 0;
};

// Decodes one operand into its place, or notes the reference that it is. `field` names it.
absl::Status DecodeInto(Operand& place, const v1::Tensor& message,
                        absl::FunctionRef<std::string()> field, Parameter::Role role,
                        MemoryPool& pool, OpArguments& arguments);

// Maps the fields of an op's request message to the parameters of its row. Thread-safe.
class OpBinding {
 public:
  using Message = google::protobuf::Message;

  // Fails unless the fields are the row's parameters, in order and of known types, then `options`.
  static absl::StatusOr<OpBinding> Create(const Op& op,
                                          const google::protobuf::Descriptor& request);

  const Op& op() const { return *op_; }
  const Message& prototype() const { return *prototype_; }
  std::unique_ptr<Message> NewRequest() const;

  bool HasOptions(const Message& request) const;
  v1::CallOptions TakeOptions(Message& request) const;
  // Calls `visit` with each tensor field, and each entry of a list of them.
  void ForEachTensor(const Message& request,
                     absl::FunctionRef<void(const v1::Tensor&)> visit) const;
  // Fills an empty `arguments`, which must not move afterwards.
  absl::Status Decode(const Message& request, MemoryPool& pool, OpArguments& arguments) const;

 private:
  enum class Type : uint8_t {
    kTensor,
    kTensors,
    kScalar,
    kIntList,
    kInt,
    kDouble,
    kBool,
    kString,
    kDType
  };

  struct Field {
    const google::protobuf::FieldDescriptor* descriptor;
    Type type;
    Parameter::Role role;
  };

  OpBinding() = default;

  static std::optional<Type> TypeOf(const google::protobuf::FieldDescriptor& field);
  absl::Status DecodeField(const Message& request, const Field& field, MemoryPool& pool,
                           OpArguments& arguments, Argument& value) const;

  const Op* op_ = nullptr;
  const Message* prototype_ = nullptr;
  const google::protobuf::Reflection* reflection_ = nullptr;
  std::vector<Field> fields_;
  const google::protobuf::FieldDescriptor* options_ = nullptr;
};

const google::protobuf::ServiceDescriptor& OpServiceDescriptor();

// Fails if an op's row does not match its request message.
absl::Status CheckBindings();
// By the name of the op's RPC. CheckBindings has passed.
absl::StatusOr<const OpBinding*> FindBinding(std::string_view name);

// Of a request that came as an Any.
absl::Status CheckTypeUrl(const OpBinding& binding, std::string_view url);

}  // namespace tensord

#endif  // TENSORD_SERVER_RPC_OP_BINDING_H_
