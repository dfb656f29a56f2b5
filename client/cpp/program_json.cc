// Program::FromJson: spells out the short forms, and leaves the rest to protobuf.

#include <algorithm>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "client/cpp/internal/program_state.h"
#include "client/cpp/internal/prototypes.h"
#include "client/cpp/program.h"
#include "codec/encoding.h"
#include "google/protobuf/json/json.h"
#include "kernels/core/error.h"
#include "nlohmann/json.hpp"

namespace tensord::inline client {
namespace {

using Json = nlohmann::json;

// Far more than any program has, and little enough for the stack.
constexpr int kDeepestJson = 64;

Json ToScalar(const Json& number) {
  if (number.is_boolean()) return {{"bool_value", number}};
  if (number.is_number_float()) return {{"value", number}};
  const bool huge = number.is_number_unsigned() && number.get<uint64_t>() > kMaxInt64;
  return {{huge ? "uint_value" : "int_value", number}};
}

bool IsNumber(const Json& json) { return json.is_number() || json.is_boolean(); }

class Expander {
 public:
  absl::Status ExpandSteps(Json& parent, const std::string& path) {
    if (!parent.contains("steps") || !parent["steps"].is_array()) return absl::OkStatus();
    int position = 0;
    for (Json& step : parent["steps"]) {
      const std::string own = absl::StrCat(path, "steps[", position++, "]");
      if (!step.is_object()) continue;
      if (step.contains("repeat")) {
        ABSL_RETURN_IF_ERROR(ExpandSteps(step["repeat"], own + ".repeat."));
        NoteReads(step["repeat"], "until");
      } else if (step.contains("op") && step["op"].is_string()) {
        ABSL_RETURN_IF_ERROR(WithContext(own, ExpandOp(step)));
      }
      NoteReads(step, "values");
      for (const Json& name : step.value("results", Json::array())) {
        if (name.is_string()) known_.insert(name.get<std::string>());
      }
    }
    return absl::OkStatus();
  }

  // Of the name or the names in a field, those that nothing has set are inputs.
  void NoteReads(const Json& parent, const char* field) {
    if (!parent.contains(field)) return;
    for (const Json& name : parent[field]) {
      if (name.is_string() && known_.insert(name.get<std::string>()).second) inputs.push_back(name);
    }
  }

  std::vector<std::string> inputs;

 private:
  absl::Status ExpandOp(Json& step) {
    ABSL_ASSIGN_OR_RETURN(const OpSchema* op, FindOp(step["op"].get<std::string>()));
    step["op"] = op->name;
    Json& request = step["request"];
    if (!request.is_object()) return Error(Reason::kInvalidArgument, "request must be an object");
    const google::protobuf::Descriptor& type = *RequestPrototype(*op).GetDescriptor();
    request.emplace("@type", absl::StrCat("type.googleapis.com/", type.full_name()));
    for (const ParameterSchema& parameter : op->parameters) {
      const google::protobuf::FieldDescriptor& field = *type.FindFieldByName(parameter.name);
      const auto given =
          request.find(request.contains(field.name()) ? field.name() : field.json_name());
      if (given != request.end()) ExpandField(parameter.type, field.enum_type() != nullptr, *given);
    }
    return absl::OkStatus();
  }

  void ExpandField(ParameterType type, bool is_dtype, Json& value) {
    if (type == ParameterType::kTensor) ExpandOperand(value);
    if (type == ParameterType::kTensorList && value.is_array()) {
      for (Json& item : value) ExpandOperand(item);
    }
    if (type == ParameterType::kScalar && IsNumber(value)) value = ToScalar(value);
    if (type == ParameterType::kIntList && value.is_array()) value = {{"values", value}};
    if (is_dtype && value.is_string() && ParseDType(value.get<std::string>())) {
      value = "DTYPE_" + absl::AsciiStrToUpper(value.get<std::string>());
    }
  }

  void ExpandOperand(Json& operand) {
    if (operand.is_string()) operand = {{"ref", operand}};
    if (IsNumber(operand)) operand = {{"scalar", ToScalar(operand)}};
    NoteReads(operand, "ref");
  }

  std::set<std::string> known_;
};

absl::StatusOr<Json> Parse(std::string_view text) {
  bool too_deep = false;
  const auto shallow = [&](int depth, Json::parse_event_t, Json&) {
    return !(too_deep |= depth > kDeepestJson);
  };
  try {
    Json json = Json::parse(text, shallow);
    if (!too_deep && json.is_object()) return json;
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    return Error(Reason::kInvalidArgument,
                 "not valid JSON: ", what.substr(what.find("] ") + 2, 200));
  }
  return Error(Reason::kInvalidArgument,
               too_deep ? "it is nested too deeply" : "expected an object with steps and outputs");
}

}  // namespace

absl::StatusOr<Program> Program::FromJson(std::string_view json) {
  ABSL_RETURN_IF_ERROR(RefuseUtf16(json));
  ABSL_ASSIGN_OR_RETURN(Json root, Parse(json));
  Expander expander;
  ABSL_RETURN_IF_ERROR(expander.ExpandSteps(root, ""));
  expander.NoteReads(root, "outputs");
  v1::Program message;
  const absl::Status status = google::protobuf::json::JsonStringToMessage(root.dump(), &message);
  if (!status.ok()) {
    // Its position is one in the spelled-out text.
    std::string cause(status.message());
    const size_t begin = cause.find("near");
    const size_t end = cause.find(')', cause.find("(offset"));
    if (begin < end && end != std::string::npos) cause.erase(begin, end + 1 - begin);
    return Error(Reason::kInvalidArgument, "not a program: ", cause);
  }
  return Program(std::make_shared<ProgramState>(std::move(message), std::move(expander.inputs),
                                                std::vector<Resident>()));
}

}  // namespace tensord::inline client
