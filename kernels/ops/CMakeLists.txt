file(GLOB sources CONFIGURE_DEPENDS *.cc operands/*.cc)
add_library(tensord_ops STATIC ${sources})
target_link_libraries(tensord_ops PUBLIC tensord_core)
# A seed gives the same bits with and without fused multiply-adds.
set_source_files_properties(operands/fill.cc operands/fill_sparse.cc
  PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
