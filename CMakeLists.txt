cmake_minimum_required(VERSION 3.28)
project(tensord VERSION 0.1.0 LANGUAGES C CXX)

option(TENSORD_TESTS "Build the tests and benchmarks" ON)

include(cmake/settings.cmake)

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)

# Everything that the compiler, and so clang-tidy, needs generated first.
add_custom_target(generated_sources)

add_subdirectory(proto)
add_subdirectory(kernels)
add_subdirectory(codec)
add_subdirectory(server)
add_subdirectory(client)

if(TENSORD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
