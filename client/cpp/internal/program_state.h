#ifndef TENSORD_CLIENT_CPP_INTERNAL_PROGRAM_STATE_H_
#define TENSORD_CLIENT_CPP_INTERNAL_PROGRAM_STATE_H_

#include <memory>
#include <string>
#include <vector>

#include "client/cpp/schema.h"
#include "tensord/v1/program_service.pb.h"

namespace tensord::inline client {

inline constexpr const char* kRegisterMethod = "/tensord.v1.ProgramService/Register";

// What the copies of a Program share. It refers to itself, so it must not move.
struct ProgramState {
  ProgramState(v1::Program program, std::vector<std::string> input_names,
               std::vector<Resident> held, std::string program_id = "");
  ProgramState(const ProgramState&) = delete;
  ProgramState& operator=(const ProgramState&) = delete;

  const v1::Program message;
  const std::vector<std::string> inputs;
  // Those that its steps name.
  const std::vector<Resident> residents;
  // Empty unless it is registered.
  const std::string id;
  const std::string output_count;
  std::vector<ParameterSchema> parameters;
  OpSchema schema;
};

}  // namespace tensord::inline client

#endif  // TENSORD_CLIENT_CPP_INTERNAL_PROGRAM_STATE_H_
