#include "server/rpc/survey.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/status/status_macros.h"
#include "kernels/core/error.h"
#include "tensord/v1/tensor.pb.h"

namespace tensord {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedInputStream;

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Generous sizes of the objects that parsing makes.
constexpr int64_t kNumberBytes = 8;
constexpr int64_t kObjectBytes = 128;

// Room for two of the longest lists of sparse tensors. It also bounds unknown fields, and lists
// that are spread over repeats of the message that holds them.
constexpr int64_t kMostFields = 64 * kLongestList;
constexpr int kDeepestNesting = 32;

bool HoldsElements(const FieldDescriptor& field) {
  return field.containing_type() == v1::Dense::descriptor() &&
         field.number() != v1::Dense::kShapeFieldNumber;
}

class Surveyor {
 public:
  Surveyor(CodedInputStream& input, const Descriptor& type) : input_(input), root_(type) {}

  int64_t memory() const { return memory_; }

  // Reads up to the input's current limit.
  absl::Status SurveyFields(const Descriptor& type, int depth) {
    if (depth > kDeepestNesting) return Malformed();
    absl::InlinedVector<int64_t, 16> lengths(type.field_count());
    while (input_.BytesUntilLimit() > 0) {
      const uint32_t tag = input_.ReadTag();
      if (tag == 0) return Malformed();
      const FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(tag >> 3U));
      ABSL_ASSIGN_OR_RETURN(const int64_t entries, SurveyValue(tag & 7U, field, depth));
      const bool is_list = field != nullptr && field->is_repeated();
      if (is_list && HoldsElements(*field)) continue;
      if (is_list) lengths[field->index()] += entries;
      if (is_list && lengths[field->index()] > kLongestList) {
        return Error(Reason::kInvalidArgument, field->name(), " has over ", kLongestList,
                     " entries, the limit for a list; split the call");
      }
      fields_ += std::max<int64_t>(entries, 1);
      if (fields_ > kMostFields) {
        return Error(Reason::kInvalidArgument, "the request has over ", kMostFields,
                     " fields; split the call");
      }
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Malformed() const {
    return Error(Reason::kInvalidArgument, "the request is not a valid ", root_.full_name());
  }

  // Returns the number of list entries in the value. `field` is null if it is unknown.
  absl::StatusOr<int64_t> SurveyValue(uint32_t wire_type, const FieldDescriptor* field, int depth) {
    if (wire_type == kDelimited) return SurveyDelimited(field, depth);
    uint64_t ignored = 0;
    const bool valid = (wire_type == kVarint && input_.ReadVarint64(&ignored)) ||
                       (wire_type == kFixed64 && input_.Skip(8)) ||
                       (wire_type == kFixed32 && input_.Skip(4));
    if (!valid) return Malformed();
    memory_ += 2 * kNumberBytes;
    return 1;
  }

  absl::StatusOr<int64_t> SurveyDelimited(const FieldDescriptor* field, int depth) {
    int length = 0;
    if (!input_.ReadVarintSizeAsInt(&length) || length > input_.BytesUntilLimit()) {
      return Malformed();
    }
    if (field != nullptr && field->is_packable()) {
      const bool fixed = field->type() == FieldDescriptor::TYPE_DOUBLE;
      const int64_t count = fixed ? length / kNumberBytes : CountVarints(length);
      if (fixed && !input_.Skip(length)) return Malformed();
      memory_ += count * kNumberBytes;
      return count;
    }
    memory_ += kObjectBytes;
    if (field != nullptr && field->message_type() != nullptr) {
      const CodedInputStream::Limit outer = input_.PushLimit(length);
      ABSL_RETURN_IF_ERROR(SurveyFields(*field->message_type(), depth + 1));
      input_.PopLimit(outer);
      return 1;
    }
    if (!input_.Skip(length)) return Malformed();
    const bool shares_wire_bytes = field != nullptr && field->type() == FieldDescriptor::TYPE_BYTES;
    if (!shares_wire_bytes) memory_ += length;
    return 1;
  }

  // Consumes `length` bytes, which must be there.
  int64_t CountVarints(int length) {
    int64_t count = 0;
    const void* data = nullptr;
    for (int size = 0; length > 0 && input_.GetDirectBufferPointer(&data, &size); length -= size) {
      size = std::min(size, length);
      count += std::ranges::count_if(std::span(static_cast<const uint8_t*>(data), size),
                                     [](uint8_t byte) { return byte < 0x80; });
      if (!input_.Skip(size)) break;
    }
    return count;
  }

  CodedInputStream& input_;
  const Descriptor& root_;
  int64_t memory_ = 0;
  int64_t fields_ = 0;
};

}  // namespace

absl::StatusOr<int64_t> SurveyMessage(const absl::Cord& bytes, const Descriptor& type) {
  google::protobuf::io::CordInputStream stream(&bytes);
  CodedInputStream input(&stream);
  std::ignore = input.PushLimit(static_cast<int>(bytes.size()));
  Surveyor surveyor(input, type);
  ABSL_RETURN_IF_ERROR(surveyor.SurveyFields(type, 0));
  return surveyor.memory();
}

}  // namespace tensord
