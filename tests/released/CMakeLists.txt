# The programs and snapshots of each release, run against this build. README.md has the rules.
set(releases 0.1)

if(RANKWISE_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  set(pytest Python::Interpreter -m pytest)
  add_test(NAME released_unchanged COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_unchanged.py)
  foreach(release IN LISTS releases)
    add_test(NAME released_${release}_python
      COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/${release}/python)
    set_tests_properties(released_${release}_python PROPERTIES
      ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  endforeach()
endif()
