add_library(tensord_core STATIC
  dense.cc dtype.cc element.cc error.cc memory_pool.cc plugin.cc primitives.cc scalar.cc shape.cc
  sparse.cc transfer.cc workspace.cc)
target_include_directories(tensord_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_compile_features(tensord_core PUBLIC cxx_std_20)
target_link_libraries(tensord_core PUBLIC
  absl::cord absl::inlined_vector absl::status absl::status_macros absl::statusor absl::str_format
  absl::strings Threads::Threads ${CMAKE_DL_LIBS})
