# What find_package(rankwise) reads after an install, and the archive that CPack makes of it.
include(CMakePackageConfigHelpers)

configure_package_config_file(cmake/rankwiseConfig.cmake.in rankwiseConfig.cmake
  INSTALL_DESTINATION ${RANKWISE_PACKAGE_DIR} NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
# Compatibility is of source, and the C++ libraries are static by default. Only C has a stable ABI.
write_basic_package_version_file(rankwiseConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  cmake/Dependencies.cmake
  ${PROJECT_BINARY_DIR}/rankwiseConfig.cmake
  ${PROJECT_BINARY_DIR}/rankwiseConfigVersion.cmake
  DESTINATION ${RANKWISE_PACKAGE_DIR})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  include(CPack)
endif()
