file(GLOB support CONFIGURE_DEPENDS support/*.cc records/*.cc)
add_library(tensord_test_kernels STATIC ${support})
target_link_libraries(tensord_test_kernels PUBLIC tensord_ops tensord_cpu GTest::gtest)

tensord_test(core_test
  SOURCES dtype_test.cc formulas_test.cc memory_pool_test.cc tensor_test.cc workspace_test.cc
  LIBRARIES tensord_test_kernels)
tensord_test(cpu_test
  SOURCES cpu/cpu_test.cc cpu/large_steps.cc
  LIBRARIES tensord_test_kernels)
tensord_test(primitives_test
  SOURCES device_map_test.cc device_paths_test.cc products_test.cc strided_test.cc
  LIBRARIES tensord_test_kernels)
tensord_test(ops_test
  SOURCES execution_test.cc ops_test.cc rules_test.cc
  LIBRARIES tensord_test_kernels)

add_subdirectory(cuda)
