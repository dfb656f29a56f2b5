find_package(CLI11 CONFIG REQUIRED)
find_library(ZLIB_LIBRARY NAMES libz.so.1 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS benchmark/*.cc devices/*.cc rpc/*.cc schedule/*.cc store/*.cc)
add_library(tensord_server STATIC ${sources} janitor.cc resources.cc runtime.cc server.cc)
target_link_libraries(tensord_server PUBLIC
  tensord_codec tensord_cpu tensord_ops tensord_standard_proto absl::check absl::flat_hash_map
  ${ZLIB_LIBRARY})
set_source_files_properties(main.cc rpc/admin_service.cc rpc/benchmark_service.cc PROPERTIES
  COMPILE_DEFINITIONS TENSORD_VERSION="${PROJECT_VERSION}")

add_executable(tensord main.cc)
target_link_libraries(tensord PRIVATE tensord_server CLI11::CLI11)
# Flag parsing is slow to optimize, and runs once.
target_compile_options(tensord PRIVATE -O0)
