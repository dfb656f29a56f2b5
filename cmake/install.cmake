# What `cmake --install` installs: the programs, the C++ client and the schema.

# Not lib64, so that a package has one layout wherever it was built.
set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where libraries go, below the prefix")

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS tensord tensorctl)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/proto/tensord
        DESTINATION ${CMAKE_INSTALL_DATADIR}/tensord/proto FILES_MATCHING PATTERN *.proto)

foreach(library IN ITEMS client codec core proto)
  set_target_properties(tensord_${library} PROPERTIES EXPORT_NAME ${library})
  install(TARGETS tensord_${library} EXPORT tensord
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endforeach()

install(CODE "
  set(source_dir [[${PROJECT_SOURCE_DIR}]])
  set(client_header [[$<TARGET_PROPERTY:tensord_client,BINARY_DIR>/tensord/client.h]])
  set(staging_dir [[${PROJECT_BINARY_DIR}/installed_headers]])
  include([[${CMAKE_CURRENT_LIST_DIR}/install_headers.cmake]])")
install(DIRECTORY ${PROJECT_BINARY_DIR}/installed_headers/
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tensord)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tensord)
cmake_path(ABSOLUTE_PATH gRPC_DIR OUTPUT_VARIABLE dependency_prefix)
cmake_path(APPEND dependency_prefix ../../..)
cmake_path(NORMAL_PATH dependency_prefix)
configure_file(${CMAKE_CURRENT_LIST_DIR}/install_config.cmake.in
               ${PROJECT_BINARY_DIR}/tensordConfig.cmake @ONLY)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/tensordConfigVersion.cmake
                                 COMPATIBILITY SameMinorVersion)
install(EXPORT tensord NAMESPACE tensord:: FILE tensordTargets.cmake DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/tensordConfig.cmake
              ${PROJECT_BINARY_DIR}/tensordConfigVersion.cmake DESTINATION ${package_dir})
