# A project of its own, built against an installed tensord:
#   cmake -S client/examples/cpp -B /tmp/example -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(tensord_example LANGUAGES C CXX)

find_package(tensord 0.1 REQUIRED)

add_executable(scores scores.cc)
target_link_libraries(scores PRIVATE tensord::client)
