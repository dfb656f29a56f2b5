find_package(CLI11 CONFIG REQUIRED)
find_package(FastFloat CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

add_subdirectory(bench)

set(bench_sources bench/command.cc bench/runner.cc bench/settings.cc)
add_executable(tensorctl
  ${bench_sources} bench/workload.cc
  command_line.cc commands.cc display.cc files.cc interrupt.cc main.cc operand.cc output_files.cc
  progress_line.cc formats/json.cc formats/json_text.cc formats/matrix_market.cc formats/npy.cc
  formats/numbers.cc formats/safetensors.cc)
target_link_libraries(tensorctl PRIVATE
  tensorctl_bench tensord_client tensord_codec absl::cleanup CLI11::CLI11 FastFloat::fast_float
  nlohmann_json::nlohmann_json)

# Optimizing would double the time that these files take to compile, and gain nothing.
set(build_name "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}, ${CMAKE_BUILD_TYPE}")
set_source_files_properties(command_line.cc ${bench_sources} PROPERTIES
  COMPILE_OPTIONS -O0
  COMPILE_DEFINITIONS "TENSORD_VERSION=\"${PROJECT_VERSION}\";TENSORD_BUILD=\"${build_name}\"")
