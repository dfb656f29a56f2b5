find_package(GTest CONFIG REQUIRED)

# Tests spend far longer compiling than running.
set(CMAKE_CXX_FLAGS_RELEASE "-O1")

# tensord_test(NAME SOURCES file... LIBRARIES target... [LABELS slow])
function(tensord_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;LABELS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}")
endfunction()

add_subdirectory(kernels)
add_subdirectory(codec)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(bench)
