# Compiler settings that every target shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# The prebuilt Abseil and gRPC link only with NDEBUG.
add_compile_definitions(NDEBUG)
# g++ sees uninitialized reads in every move of an absl::InlinedVector.
add_compile_options(
  -Wall -Wextra -Wno-maybe-uninitialized -Wno-missing-field-initializers -Wno-psabi
  -fvisibility-inlines-hidden -fno-semantic-interposition)
add_link_options(LINKER:--as-needed)

option(TENSORD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
set(TENSORD_SANITIZE_ONLY "" CACHE STRING "The targets that get the sanitizers; empty for all")
if(TENSORD_SANITIZE)
  # g++ cannot compile Abseil's hash map with the null checks.
  set(sanitize
    -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
    -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute
    "SHELL:-include ${CMAKE_CURRENT_LIST_DIR}/prebuilt_abseil.h")
  if(TENSORD_SANITIZE_ONLY)
    # The others compile as in a release build, so ccache already has them.
    set(sanitize "$<$<IN_LIST:$<TARGET_PROPERTY:NAME>,${TENSORD_SANITIZE_ONLY}>:${sanitize}>")
  endif()
  add_compile_options("${sanitize}")
  add_link_options(-fsanitize=address,undefined)
endif()
