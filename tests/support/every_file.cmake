# Fails if a test file would never run. That can only be told where everything is built.
option(RANKWISE_TEST_EVERY_FILE "Require that some test runs each file of tests" OFF)
if(NOT RANKWISE_TEST_EVERY_FILE)
  return()
endif()

set(tests ${PROJECT_SOURCE_DIR}/tests)
file(GLOB_RECURSE unrun CONFIGURE_DEPENDS ${tests}/*_test.cpp ${tests}/test_*.py ${tests}/*_test.py)

get_property(programs GLOBAL PROPERTY RANKWISE_TEST_PROGRAMS)
foreach(program IN LISTS programs)
  get_target_property(folder ${program} SOURCE_DIR)
  get_target_property(sources ${program} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder} NORMALIZE)
    list(REMOVE_ITEM unrun ${source})
  endforeach()
endforeach()

get_property(paths GLOBAL PROPERTY RANKWISE_PYTEST_PATHS)
foreach(path IN LISTS paths)
  file(GLOB_RECURSE below ${path}/*.py)
  list(REMOVE_ITEM unrun ${path} ${below})
endforeach()

if(unrun)
  list(JOIN unrun "\n  " unrun)
  message(FATAL_ERROR
    "No test runs these files. Give them to rankwise_test_program or rankwise_pytest.\n  ${unrun}")
endif()
