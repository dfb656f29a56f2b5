find_package(CUDAToolkit 13 QUIET GLOBAL)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
  return()
endif()

add_library(tensord_cuda_headers INTERFACE)
target_include_directories(tensord_cuda_headers SYSTEM INTERFACE
  ${CUDAToolkit_INCLUDE_DIRS} "$<LIST:TRANSFORM,${CUDAToolkit_INCLUDE_DIRS},APPEND,/cccl>")
target_link_libraries(tensord_cuda_headers INTERFACE tensord_core)

# Host code, which the emulated plug-in of the tests shares.
add_library(tensord_cuda_map STATIC EXCLUDE_FROM_ALL map/bytecode.cc map/layout.cc)
target_link_libraries(tensord_cuda_map PUBLIC tensord_cuda_headers)
file(GLOB sources CONFIGURE_DEPENDS runtime/*.cc)
add_library(tensord_cuda_runtime OBJECT EXCLUDE_FROM_ALL ${sources})
target_link_libraries(tensord_cuda_runtime PUBLIC tensord_cuda_map)

# tensord_cuda_plugin(NAME [EXCLUDE_FROM_ALL] [file...])
function(tensord_cuda_plugin name)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE tensord_cuda_runtime)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})
endfunction()

tensord_cuda_plugin(tensord_cuda EXCLUDE_FROM_ALL)
target_link_libraries(tensord_cuda PRIVATE CUDA::cudart_static CUDA::cublas)
# Otherwise CMake pads the search path with an empty entry, which means the current folder.
set_target_properties(tensord_cuda PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS tensord_cuda LIBRARY DESTINATION lib/tensord OPTIONAL)

add_subdirectory(nvrtc EXCLUDE_FROM_ALL)
target_link_libraries(tensord_cuda PRIVATE tensord_cuda_nvrtc)

# Compiles the files as one, because nvcc takes seconds to read our headers. It is a command and not
# CMake's CUDA language, which would run nvcc at every fresh configure and put its flags in
# compile_commands.json. Code for sm_80 also runs on the other sm_8x, and PTX on every later card.
function(tensord_nvcc name)
  set(unit ${CMAKE_CURRENT_BINARY_DIR}/${name}.cu)
  list(TRANSFORM ARGN REPLACE "(.+)" "#include \"kernels/cuda/\\1\"\n" OUTPUT_VARIABLE lines)
  list(JOIN lines "" text)
  file(CONFIGURE OUTPUT ${unit} CONTENT "${text}")
  # Through a link, as in conda's toolkit, nvcc does not find its own settings.
  file(REAL_PATH ${CUDAToolkit_NVCC_EXECUTABLE} nvcc)
  add_custom_command(
    OUTPUT ${unit}.o
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${nvcc}
      -ccbin ${CMAKE_CXX_COMPILER} -std=c++20 -O2 -DNDEBUG -Xcompiler -fPIC,-fvisibility=hidden
      -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90
      -gencode=arch=compute_90,code=compute_90
      --expt-relaxed-constexpr -fmad=false -Werror cross-execution-space-call
      # A host function that device code reaches through a __host__ __device__ one.
      --diag-error 20011,20014
      -I${PROJECT_SOURCE_DIR}
      -isystem $<TARGET_PROPERTY:absl::config,INTERFACE_INCLUDE_DIRECTORIES>
      -MD -MF ${unit}.d -c ${unit} -o ${unit}.o
    DEPENDS ${unit}
    DEPFILE ${unit}.d
    COMMENT "Building CUDA object ${name}.cu.o"
    VERBATIM)
  target_sources(tensord_cuda PRIVATE ${unit}.o)
endfunction()

file(GLOB kernels CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
if(algorithms.cc IN_LIST kernels)
  list(REMOVE_ITEM kernels algorithms.cc)
  tensord_nvcc(algorithms algorithms.cc)
endif()
tensord_nvcc(kernels ${kernels})
