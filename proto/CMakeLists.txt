# Messages alone: nothing compiles gRPC stubs, which are very slow to build for hundreds of methods.

file(GLOB schema_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tensord/v1/*.proto)
list(TRANSFORM schema_files PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE schema_paths)
list(TRANSFORM schema_files REPLACE "(.*)\\.proto" "${CMAKE_CURRENT_BINARY_DIR}/\\1.pb.cc"
     OUTPUT_VARIABLE message_sources)
list(TRANSFORM message_sources REPLACE "\\.cc$" ".h" OUTPUT_VARIABLE message_headers)

# With comments, for reflection, help texts and generated code.
set(descriptor_set ${CMAKE_CURRENT_BINARY_DIR}/tensord.binpb)
set(TENSORD_DESCRIPTOR_SET ${descriptor_set} PARENT_SCOPE)

add_custom_command(
  OUTPUT ${message_sources} ${message_headers} ${descriptor_set}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${CMAKE_CURRENT_BINARY_DIR}
          --descriptor_set_out=${descriptor_set} --include_source_info --include_imports
          ${schema_files}
  DEPENDS ${schema_paths}
  COMMENT "Compiling the schema")
add_custom_target(tensord_schema DEPENDS ${message_headers} ${descriptor_set})
add_dependencies(generated_sources tensord_schema)

add_library(tensord_proto STATIC ${message_sources})
add_dependencies(tensord_proto tensord_schema)
target_include_directories(tensord_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(tensord_proto PUBLIC protobuf::libprotobuf)

# Health and reflection are for the server alone, since a client's process may have its own copies.
set(standard_files grpc/health/v1/health.proto grpc/reflection/v1/reflection.proto)
list(TRANSFORM standard_files REPLACE "(.*)\\.proto" "${CMAKE_CURRENT_BINARY_DIR}/\\1.pb.cc"
     OUTPUT_VARIABLE standard_sources)
list(TRANSFORM standard_sources REPLACE "\\.cc$" ".h" OUTPUT_VARIABLE standard_headers)
set(served_files ${schema_files} ${standard_files}
    grpc/reflection/v1alpha/reflection.proto google/rpc/error_info.proto)
list(TRANSFORM served_files PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE served_paths)
set(served_set ${CMAKE_CURRENT_BINARY_DIR}/served_schema)

add_custom_command(
  OUTPUT ${standard_sources} ${standard_headers} ${served_set}.inc
  BYPRODUCTS ${served_set}.binpb
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${CMAKE_CURRENT_BINARY_DIR}
          ${standard_files}
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --descriptor_set_out=${served_set}.binpb
          --include_source_info --include_imports ${served_files}
  COMMAND ${CMAKE_COMMAND} -DINPUT=${served_set}.binpb -DOUTPUT=${served_set}.inc
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${served_paths} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  COMMENT "Compiling health and reflection")
add_custom_target(tensord_served_schema DEPENDS ${standard_headers} ${served_set}.inc)
add_dependencies(generated_sources tensord_served_schema)

add_library(tensord_standard_proto STATIC ${standard_sources})
add_dependencies(tensord_standard_proto tensord_served_schema)
target_link_libraries(tensord_standard_proto PUBLIC tensord_proto)
