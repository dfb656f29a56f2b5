# The headers that generated kernels include are part of the library.
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/core/formulas/*.h)
list(APPEND headers ${PROJECT_SOURCE_DIR}/kernels/cuda/convert.h ${CMAKE_CURRENT_LIST_DIR}/map_kernel.h)
set(embedded)
set(rows)
foreach(input IN LISTS headers)
  cmake_path(GET input FILENAME name)
  cmake_path(RELATIVE_PATH input BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${input} -DOUTPUT=${output}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${input} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    COMMENT "Embedding ${name}")
  list(APPEND embedded ${output})
  string(APPEND rows "{\"${path}\", {\n#include \"${name}.inc\"\n}},\n")
endforeach()
file(CONFIGURE OUTPUT headers.inc CONTENT "${rows}")
add_custom_target(tensord_embedded_headers DEPENDS ${embedded})
add_dependencies(generated_sources tensord_embedded_headers)

# Leaves the CUDA runtime to whoever links it.
add_library(tensord_cuda_nvrtc STATIC
  compile.cc compiled_maps.cc kernel_cache.cc launch.cc source.cc)
add_dependencies(tensord_cuda_nvrtc tensord_embedded_headers)
target_include_directories(tensord_cuda_nvrtc PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tensord_cuda_nvrtc PUBLIC tensord_cuda_map PRIVATE CUDA::nvrtc)
