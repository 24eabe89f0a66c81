# Settings for the project's own code, which those who link it do not inherit.
function(rankwise_own_code target)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wnon-virtual-dtor)
  endif()
  if(RANKWISE_UNITY)
    # Most of a file's time goes on the templates of the standard library, Boost.Test and LibTorch,
    # which files share when they are compiled as one.
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    # GCC takes a file that is included for a header, where private types would be a mistake.
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
endfunction()

# Installs the public headers of the current folder: those directly in rankwise/, and all that they include.
function(rankwise_install_headers)
  file(GLOB waiting RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} rankwise/*.hpp)
  set(installed "")
  while(waiting)
    list(POP_FRONT waiting header)
    if(header IN_LIST installed OR NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${header})
      continue()
    endif()
    list(APPEND installed ${header})
    cmake_path(GET header PARENT_PATH folder)
    install(FILES ${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/${folder})
    file(STRINGS ${header} includes REGEX "^#include \"rankwise/")
    list(TRANSFORM includes REPLACE "^#include \"([^\"]*)\".*" "\\1")
    list(APPEND waiting ${includes})
  endwhile()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${installed})
endfunction()

# Makes rankwise_<name> the library rankwise::<name>, and installs it as a component.
function(rankwise_library name)
  set(target rankwise_${name})
  add_library(rankwise::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
  rankwise_own_code(${target})

  if(RANKWISE_INSTALL)
    rankwise_install_headers()
    install(TARGETS ${target} EXPORT ${target} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(EXPORT ${target} NAMESPACE rankwise:: DESTINATION ${RANKWISE_PACKAGE_DIR})
  endif()
endfunction()

# Gives `target` a header-only library from the host. It gets a link to the library's folder alone,
# because a cross build must not see the host's other headers.
function(rankwise_host_headers target header)
  cmake_path(GET header PARENT_PATH folder)
  find_path(RANKWISE_${folder}_INCLUDE_DIR ${header} REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  set(links ${PROJECT_BINARY_DIR}/host_headers)
  file(MAKE_DIRECTORY ${links})
  file(CREATE_LINK ${RANKWISE_${folder}_INCLUDE_DIR}/${folder} ${links}/${folder} SYMBOLIC)
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${links}>)
endfunction()
