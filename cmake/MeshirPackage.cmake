# Installs the headers, the libraries and a package for find_package(Meshir).

include(CMakePackageConfigHelpers)

set(include_dir "${CMAKE_INSTALL_INCLUDEDIR}/meshir")
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/meshir")

get_property(libraries GLOBAL PROPERTY MESHIR_LIBRARIES)
foreach(library IN LISTS libraries)
  target_include_directories(${library} INTERFACE "$<INSTALL_INTERFACE:${include_dir}>")
endforeach()
install(TARGETS ${libraries} EXPORT MeshirTargets COMPONENT development)
install(EXPORT MeshirTargets DESTINATION "${package_dir}" COMPONENT development)
install(
  DIRECTORY dialect lib "${PROJECT_BINARY_DIR}/dialect" "${PROJECT_BINARY_DIR}/lib"
  DESTINATION "${include_dir}"
  COMPONENT development
  FILES_MATCHING
  PATTERN "*.h"
  PATTERN "*.h.inc"
  PATTERN "*.td"
  PATTERN CMakeFiles EXCLUDE)

configure_file(cmake/MeshirConfig.cmake.in MeshirConfig.cmake @ONLY)
write_basic_package_version_file(MeshirConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(
  FILES "${PROJECT_BINARY_DIR}/MeshirConfig.cmake"
        "${PROJECT_BINARY_DIR}/MeshirConfigVersion.cmake"
  DESTINATION "${package_dir}"
  COMPONENT development)
