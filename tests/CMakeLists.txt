add_library(rankwise_test_main OBJECT support/main.cpp)
target_include_directories(rankwise_test_main PUBLIC . ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(rankwise_test_main PUBLIC rankwise::sim)
rankwise_host_headers(rankwise_test_main boost/version.hpp)
if(EMSCRIPTEN)
  target_link_options(rankwise_test_main PUBLIC
    -sWASM_BIGINT -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB -sNODERAWFS)
endif()

option(RANKWISE_TEST_FAST_MATH "Test a core that is built with -ffast-math, as a caller's flags may" OFF)
if(RANKWISE_TEST_FAST_MATH)
  target_compile_options(rankwise_core PRIVATE -ffast-math)
endif()

# A Boost.Test program, with a CTest test for each of its top-level suites. Most take far longer
# to optimise than to run, so only those marked OPTIMISED are.
function(rankwise_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "OPTIMISED" "" "SOURCES;LIBRARIES;SUITES")
  add_executable(${name} ${arg_SOURCES})
  rankwise_warnings(${name})
  # BOOST_TEST with a message trips GCC's warning from inside Boost. Clang still checks the tests.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-conversion>)
  if(NOT arg_OPTIMISED)
    target_compile_options(${name} PRIVATE -O0)
  endif()
  target_link_libraries(${name} PRIVATE rankwise_test_main ${arg_LIBRARIES})
  foreach(suite IN LISTS arg_SUITES)
    add_test(NAME ${suite} COMMAND ${name} --run_test=${suite})
  endforeach()
endfunction()

function(rankwise_pytest name path)
  add_test(NAME ${name} COMMAND Python::Interpreter -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/${path})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${ARGN}")
endfunction()

# Makes a test a column of the table that ./dev prints.
function(rankwise_conformance_column name)
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT
    RANKWISE_CONFORMANCE_RESULTS=${PROJECT_BINARY_DIR}/../conformance)
  set_tests_properties(${name} PROPERTIES LABELS conformance RESOURCE_LOCK conformance_table)
endfunction()

rankwise_test_program(core_tests
  SOURCES core/block_sum_test.cpp core/exact_sum_test.cpp core/metrics_test.cpp core/padding_test.cpp core/plan_test.cpp
    core/row_set_test.cpp core/statistics_test.cpp core/values_test.cpp core/wire_test.cpp sim/stepped_test.cpp
  SUITES block_sums exact_sum metrics padding plans row_set statistics values wire sim_stepped)

rankwise_test_program(sweep_tests OPTIMISED
  SOURCES core/sweep_test.cpp SUITES sweep_in_order sweep_shuffled)
# ASan would spend most of a sweep noting where each allocation was made.
set_tests_properties(sweep_in_order sweep_shuffled PROPERTIES
  ENVIRONMENT ASAN_OPTIONS=malloc_context_size=0:quarantine_size_mb=8)

rankwise_test_program(conformance_runner
  SOURCES conformance/simulator_test.cpp LIBRARIES rankwise::conformance SUITES conformance_sim)
rankwise_conformance_column(conformance_sim)
# Python only saves its columns. The C++ runners draw the table.
set_tests_properties(conformance_sim PROPERTIES DEPENDS python_conformance)

# The rest needs threads or processes.
if(EMSCRIPTEN)
  return()
endif()

rankwise_test_program(threaded_tests
  SOURCES conformance/kit_test.cpp core/evaluation_test.cpp core/group_test.cpp
    core/known_metric_faults_test.cpp core/known_row_faults_test.cpp core/snapshot_test.cpp
    core/stream_test.cpp docs/large_runs_test.cpp sim/threads_test.cpp
  LIBRARIES rankwise::conformance
  SUITES conformance_kit docs_large_runs evaluation group known_faults snapshots streams sim_threads)
target_compile_definitions(threaded_tests PRIVATE
  RANKWISE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/core/fixtures")

rankwise_test_program(training_tests
  SOURCES training/backlog_test.cpp training/training_test.cpp
  SUITES backlog step_checks lockstep early_stopping)

rankwise_test_program(fault_simulation OPTIMISED
  SOURCES faults/checker.cpp faults/play.cpp faults/schedule.cpp faults/simulation_test.cpp
  SUITES fault_simulation)

# The rest needs the whole environment.
if(NOT (RANKWISE_TORCH OR RANKWISE_MPI OR RANKWISE_NCCL))
  return()
endif()

# It replaces operator new, so it is a program of its own.
rankwise_test_program(memory_tests OPTIMISED SOURCES core/memory_test.cpp SUITES memory)

rankwise_test_program(statistics_sweep OPTIMISED SOURCES statistics/sweep.cpp)
rankwise_host_headers(statistics_sweep nlohmann/json.hpp)

find_package(Python REQUIRED COMPONENTS Interpreter)
rankwise_pytest(conformance_cases conformance/test_cases.py)
rankwise_pytest(real_samplers conformance/test_real_samplers.py
  RANKWISE_RUNNER=$<TARGET_FILE:conformance_runner>)
rankwise_pytest(real_statistics statistics RANKWISE_SWEEP=$<TARGET_FILE:statistics_sweep>)
rankwise_pytest(docs docs)

include(backends.cmake)
