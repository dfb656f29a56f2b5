find_package(nlohmann_json CONFIG REQUIRED)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

set(client_header ${CMAKE_CURRENT_BINARY_DIR}/tensord/client.h)
set(client_source ${CMAKE_CURRENT_BINARY_DIR}/client.cc)
add_custom_command(
  OUTPUT ${client_header} ${CMAKE_CURRENT_BINARY_DIR}/tensord/steps.h ${client_source}
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/generate.py
          ${TENSORD_DESCRIPTOR_SET} ${client_header} ${client_source}
  DEPENDS generate.py client.h.in client.cc.in steps.h.in tensord_schema ${TENSORD_DESCRIPTOR_SET}
  COMMENT "Generating the C++ client's methods")
add_custom_target(tensord_client_methods DEPENDS ${client_header} ${client_source})
add_dependencies(generated_sources tensord_client_methods)

add_library(tensord_client STATIC
  ${client_source} connection.cc connection_benchmark.cc connection_calls.cc endpoint.cc future.cc
  pipeline.cc program.cc program_json.cc resident.cc schema.cc steps.cc tensors.cc value.cc
  internal/channel.cc internal/diagnosis.cc
  internal/host_pool.cc internal/lease_keeper.cc internal/messages.cc internal/op_call.cc
  internal/transfer.cc)
add_library(tensord::client ALIAS tensord_client)
add_dependencies(tensord_client tensord_client_methods)
target_include_directories(tensord_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(tensord_client
  PUBLIC tensord_core absl::time
  PRIVATE tensord_codec absl::any_invocable absl::cleanup absl::function_ref absl::synchronization
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

# Nothing in them is timed, and optimizing protobuf's maps or the JSON parser is slow.
set_source_files_properties(connection_benchmark.cc endpoint.cc program_json.cc
  PROPERTIES COMPILE_OPTIONS -O0)
