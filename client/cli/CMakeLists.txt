find_package(CLI11 CONFIG REQUIRED)
find_package(FastFloat CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

add_executable(tensorctl
  command_line.cc commands.cc display.cc files.cc interrupt.cc main.cc operand.cc output_files.cc
  progress_line.cc formats/json.cc formats/json_text.cc formats/matrix_market.cc formats/npy.cc
  formats/numbers.cc formats/safetensors.cc)
target_link_libraries(tensorctl PRIVATE
  tensord_client tensord_codec absl::cleanup CLI11::CLI11 FastFloat::fast_float
  nlohmann_json::nlohmann_json)

# Optimizing CLI11 would double the time that this file takes to compile, and gain nothing.
set_source_files_properties(command_line.cc PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS TENSORD_VERSION="${PROJECT_VERSION}")
