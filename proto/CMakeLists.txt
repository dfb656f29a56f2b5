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
