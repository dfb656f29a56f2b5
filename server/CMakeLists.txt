find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_library(ZLIB_LIBRARY NAMES libz.so.1 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS
  access/*.cc benchmark/*.cc devices/*.cc program/*.cc rpc/*.cc schedule/*.cc store/*.cc)
add_library(tensord_server STATIC ${sources} janitor.cc resources.cc runtime.cc server.cc sizes.cc)
target_link_libraries(tensord_server PUBLIC
  tensord_codec tensord_cpu tensord_ops tensord_standard_proto absl::check absl::flat_hash_map
  nlohmann_json::nlohmann_json OpenSSL::Crypto ${ZLIB_LIBRARY})
set_source_files_properties(flags.cc rpc/admin_service.cc rpc/benchmark_service.cc PROPERTIES
  COMPILE_DEFINITIONS TENSORD_VERSION="${PROJECT_VERSION}")

add_executable(tensord flags.cc main.cc)
target_link_libraries(tensord PRIVATE tensord_server CLI11::CLI11)
# These are slow to optimize, and run once.
set_source_files_properties(flags.cc access/connection_file.cc PROPERTIES COMPILE_OPTIONS -O0)
