# The headers that generated kernels include are part of the library.
set(embedded)
foreach(header IN ITEMS core/formulas.h cuda/convert.h cuda/nvrtc/map_kernel.h)
  cmake_path(GET header FILENAME name)
  set(input ${PROJECT_SOURCE_DIR}/kernels/${header})
  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}.inc)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DINPUT=${input} -DOUTPUT=${output}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${input} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    COMMENT "Embedding ${name}")
  list(APPEND embedded ${output})
endforeach()
add_custom_target(tensord_embedded_headers DEPENDS ${embedded})
add_dependencies(generated_sources tensord_embedded_headers)

# Leaves the CUDA runtime to whoever links it.
add_library(tensord_cuda_nvrtc STATIC
  compile.cc compiled_maps.cc kernel_cache.cc launch.cc source.cc)
add_dependencies(tensord_cuda_nvrtc tensord_embedded_headers)
target_include_directories(tensord_cuda_nvrtc PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tensord_cuda_nvrtc PUBLIC tensord_cuda_map PRIVATE CUDA::nvrtc)
