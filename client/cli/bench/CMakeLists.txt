set(style ${CMAKE_CURRENT_BINARY_DIR}/page.css.inc)
add_custom_command(
  OUTPUT ${style}
  COMMAND ${CMAKE_COMMAND} -DINPUT=${CMAKE_CURRENT_SOURCE_DIR}/page.css -DOUTPUT=${style}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS page.css ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
add_custom_target(tensorctl_bench_style DEPENDS ${style})
add_dependencies(generated_sources tensorctl_bench_style)

# The parts of `tensorctl bench` that need no server.
set(timed_sources load.cc samples.cc tally.cc)
set(other_sources
  chart.cc compare.cc csv.cc describe.cc html.cc plots.cc remarks.cc report_json.cc sweep.cc
  tables.cc text.cc)
add_library(tensorctl_bench STATIC ${timed_sources} ${other_sources})
add_dependencies(tensorctl_bench tensorctl_bench_style)
target_include_directories(tensorctl_bench PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tensorctl_bench
  PUBLIC tensord_core
  PRIVATE tensord_codec nlohmann_json::nlohmann_json)

# Code that runs once is not worth the time that optimizing it takes.
set_source_files_properties(${other_sources} PROPERTIES COMPILE_OPTIONS -O0)
