# Objects of their own, so that the tests can link these very ones to a double of NCCL and CUDA.
add_library(rankwise_c_objects OBJECT
  src/arrays.cpp
  src/boundary.cpp
  src/evaluation.cpp
  src/groups.cpp
  src/metrics.cpp
  src/options.cpp
  src/reports.cpp
  src/results.cpp
  src/verbs.cpp
)
rankwise_own_code(rankwise_c_objects)
set_target_properties(rankwise_c_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(rankwise_c_objects PUBLIC .)
target_link_libraries(rankwise_c_objects PUBLIC rankwise::core Threads::Threads)

# One shared library holds the core and the backends, so that its users need no C++.
add_library(rankwise_c SHARED)
add_library(rankwise::c ALIAS rankwise_c)
target_include_directories(rankwise_c INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(rankwise_c PRIVATE rankwise_c_objects)
# The ABI only ever grows, so SOVERSION does not follow the releases.
set_target_properties(rankwise_c PROPERTIES
  OUTPUT_NAME rankwise EXPORT_NAME c SOVERSION 1 INSTALL_RPATH_USE_LINK_PATH ON)
if(APPLE)
  target_link_options(rankwise_c PRIVATE "LINKER:-exported_symbol,_rankwise_*")
else()
  target_link_options(rankwise_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  # A thread frees its last error as it ends, which may be after a dlclose.
  target_link_options(rankwise_c PRIVATE LINKER:-z,nodelete)
endif()

if(RANKWISE_MPI)
  target_compile_definitions(rankwise_c_objects PRIVATE RANKWISE_WITH_MPI)
  target_link_libraries(rankwise_c_objects PUBLIC rankwise::mpi)
endif()
if(RANKWISE_NCCL)
  target_compile_definitions(rankwise_c_objects PRIVATE RANKWISE_WITH_NCCL)
  target_link_libraries(rankwise_c_objects PRIVATE rankwise_nccl_objects)
  target_link_libraries(rankwise_c PRIVATE rankwise::nccl)
endif()

if(RANKWISE_INSTALL)
  install(FILES rankwise.h TYPE INCLUDE)
  install(TARGETS rankwise_c EXPORT rankwise_c INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT rankwise_c NAMESPACE rankwise:: DESTINATION ${RANKWISE_PACKAGE_DIR})

  # Paths are relative to the file, so that an installation can be moved.
  file(RELATIVE_PATH prefix_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(RELATIVE_PATH libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
  string(REGEX REPLACE "/$" "" prefix_from_pkgconfig ${prefix_from_pkgconfig})
  configure_file(rankwise.pc.in rankwise.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rankwise.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
