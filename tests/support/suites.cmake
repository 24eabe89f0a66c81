# How test programs and pytest files become CTest tests.

# For a program that takes far longer to optimise than to run. A linker keeps the first copy of each
# template, so the core goes first: otherwise it would call the program's slow copies.
function(rankwise_unoptimised program)
  target_compile_options(${program} PRIVATE -O0)
  target_link_options(${program} PRIVATE $<TARGET_OBJECTS:rankwise_core>)
endfunction()

# A Boost.Test program. Each of its top-level suites must be in SUITES, or be given to
# rankwise_suite, or else the build fails. WHOLE runs all suites as one test instead. Only programs
# marked OPTIMISED are optimised.
function(rankwise_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OPTIMISED;WHOLE" "" "SOURCES;LIBRARIES;SUITES")
  add_executable(${name} ${arg_SOURCES})
  rankwise_own_code(${name})
  # Boost.Test puts __FILE__ into the code, so ccache serves other clones only if that is relative.
  set_target_properties(${name} PROPERTIES UNITY_BUILD_RELOCATABLE ON)
  # BOOST_TEST with a message trips GCC's warning from inside Boost. Clang still checks the tests.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-conversion>)
  if(NOT arg_OPTIMISED)
    rankwise_unoptimised(${name})
  endif()
  target_link_libraries(${name} PRIVATE rankwise_test_main ${arg_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY RANKWISE_TEST_PROGRAMS ${name})
  if(arg_WHOLE)
    add_test(NAME ${name} COMMAND ${name})
    return()
  endif()
  foreach(suite IN LISTS arg_SUITES)
    rankwise_suite(${name} ${suite})
  endforeach()
  add_custom_command(TARGET ${name} POST_BUILD VERBATIM COMMAND ${CMAKE_COMMAND}
    "-DEMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR}" -DPROGRAM=$<TARGET_FILE:${name}>
    "-DLISTED=$<TARGET_PROPERTY:${name},RANKWISE_SUITES>"
    -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/every_suite.cmake)
endfunction()

# A test that runs one suite of a program, and has the suite's name unless NAME gives another.
function(rankwise_suite program suite)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" NAME LAUNCHER)
  if(NOT arg_NAME)
    set(arg_NAME ${suite})
  endif()
  add_test(NAME ${arg_NAME} COMMAND
    ${arg_LAUNCHER} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${program}> --run_test=${suite})
  set_property(TARGET ${program} APPEND PROPERTY RANKWISE_SUITES ${suite})
endfunction()

# A test that runs pytest on a file or a folder. Further arguments are NAME=VALUE for its environment.
function(rankwise_pytest name path)
  cmake_path(ABSOLUTE_PATH path NORMALIZE)
  add_test(NAME ${name} COMMAND Python::Interpreter -m pytest ${path})
  # No DNS: c10d's queries would leave the machine, and a lost one outlasts a test's deadline.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RES_OPTIONS=attempts:0;${ARGN}")
  set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION
    PYTHONPATH=path_list_append:${CMAKE_CURRENT_FUNCTION_LIST_DIR}/python_startup)
  set_property(GLOBAL APPEND PROPERTY RANKWISE_PYTEST_PATHS ${path})
endfunction()

# Makes a test a column of the table that ./dev prints.
function(rankwise_conformance_column name)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT
    RANKWISE_CONFORMANCE_RESULTS=${PROJECT_BINARY_DIR}/conformance)
  set_tests_properties(${name} PROPERTIES LABELS conformance)
endfunction()
