if(NOT TARGET tensord_cuda)
  add_test(NAME cuda_tests COMMAND ${CMAKE_COMMAND} -E echo "No CUDA 13 toolkit was found.")
  set_tests_properties(cuda_tests PROPERTIES SKIP_REGULAR_EXPRESSION "toolkit")
  return()
endif()

# Stands in for the CUDA runtime, cuBLAS and what nvcc makes of the kernels.
file(GLOB sources CONFIGURE_DEPENDS emulator/*.cc ${PROJECT_SOURCE_DIR}/kernels/cuda/*.cc)
add_library(tensord_cuda_emulator OBJECT ${sources})
target_link_libraries(tensord_cuda_emulator PUBLIC tensord_cuda_headers)
target_compile_definitions(tensord_cuda_emulator PRIVATE
  THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP)
target_compile_options(tensord_cuda_emulator PRIVATE -ffp-contract=off -fno-strict-aliasing)

tensord_cuda_plugin(tensord_cuda_emulated)
target_link_libraries(tensord_cuda_emulated PRIVATE tensord_cuda_emulator)
set_target_properties(tensord_cuda_emulated PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

tensord_test(cuda_backend_test
  SOURCES backend_test.cc emulator_test.cc gemm_test.cc rig.cc
  LIBRARIES tensord_cuda_emulator tensord_cuda_runtime tensord_test_kernels)

foreach(suite IN ITEMS ops primitives)
  add_test(NAME cuda_emulated_${suite}_test COMMAND ${suite}_test --gtest_brief=1)
  set_tests_properties(cuda_emulated_${suite}_test PROPERTIES
    ENVIRONMENT TENSORD_TEST_PLUGIN=$<TARGET_FILE:tensord_cuda_emulated>)
endforeach()

tensord_test(cuda_nvrtc_test
  SOURCES compiled_maps_test.cc generated_kernels_test.cc
  LIBRARIES tensord_cuda_nvrtc tensord_test_kernels)
target_compile_definitions(cuda_nvrtc_test PRIVATE
  TENSORD_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
  TENSORD_HOST_FLAGS="$<$<BOOL:${TENSORD_SANITIZE}>:-fsanitize=address>"
  TENSORD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
