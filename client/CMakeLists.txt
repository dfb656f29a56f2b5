add_subdirectory(cpp)
add_subdirectory(cli)

include(${PROJECT_SOURCE_DIR}/cmake/install.cmake)
