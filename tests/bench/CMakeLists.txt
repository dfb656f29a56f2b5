# The native parts of `./dev bench`. Unlike the tests, they are built for speed.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
include_directories(${PROJECT_SOURCE_DIR})

add_executable(echo_server EXCLUDE_FROM_ALL native/echo_server.cc)
target_link_libraries(echo_server PRIVATE gRPC::grpc++)

add_executable(wire_client EXCLUDE_FROM_ALL native/wire_client.cc)
target_link_libraries(wire_client PRIVATE tensord_client gRPC::grpc++ absl::check)

# Loaded into Python, so never instrumented.
add_library(loopback_only MODULE native/loopback_only.cc)
set_target_properties(loopback_only PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS LINKER:--as-needed)
target_link_libraries(loopback_only PRIVATE ${CMAKE_DL_LIBS})

add_custom_target(benchmarks DEPENDS echo_server wire_client loopback_only)
