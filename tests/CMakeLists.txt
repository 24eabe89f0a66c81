option(RANKWISE_TEST_FAST_MATH "Test a core that is built with -ffast-math, as a caller's flags may" OFF)
option(RANKWISE_TEST_THREADS_ONLY "Leave out the suites in which no two threads run at once" OFF)
option(RANKWISE_TEST_SAMPLED "Run a fixed sample of each exhaustive test, which another build runs whole" OFF)
set(sampling RANKWISE_SAMPLED=$<IF:$<BOOL:${RANKWISE_TEST_SAMPLED}>,true,false>)

include(support/suites.cmake)

add_library(rankwise_test_main OBJECT support/main.cpp)
target_compile_options(rankwise_test_main PRIVATE -O0)
target_include_directories(rankwise_test_main PUBLIC . ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(rankwise_test_main PUBLIC rankwise::sim)
rankwise_host_headers(rankwise_test_main boost/version.hpp)
if(EMSCRIPTEN)
  # Above -O1, linking runs a slow optimiser over the whole program.
  target_link_options(rankwise_test_main PUBLIC
    -O1 -sWASM_BIGINT -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB -sNODERAWFS
    --pre-js=${CMAKE_CURRENT_SOURCE_DIR}/support/node_environment.js)
endif()

if(RANKWISE_TEST_FAST_MATH)
  target_compile_options(rankwise_core PRIVATE -ffast-math)
endif()

if(NOT RANKWISE_TEST_THREADS_ONLY)
  rankwise_test_program(core_tests
    SOURCES core/block_sum_test.cpp core/exact_sum_test.cpp core/metrics_test.cpp core/moved_from_test.cpp
      core/padding_test.cpp core/plan_test.cpp core/records_test.cpp core/row_set_test.cpp core/statistics_test.cpp
      core/values_test.cpp core/wire_test.cpp sim/stepped_test.cpp core/order_test.cpp
    SUITES block_sums exact_sum metrics moves order_statistics padding plans records row_set statistics values wire sim_stepped)
  string(REGEX MATCH -fsanitize sanitized "${CMAKE_CXX_FLAGS}")
  target_compile_definitions(core_tests PRIVATE ${sampling} RANKWISE_SANITIZED=$<BOOL:${sanitized}>)

  rankwise_test_program(sweep_tests OPTIMISED
    SOURCES core/sweep_test.cpp SUITES sweep_in_order sweep_shuffled)
  target_compile_definitions(sweep_tests PRIVATE ${sampling})
  # ASan would spend most of a sweep noting where each allocation was made.
  set_tests_properties(sweep_in_order sweep_shuffled PROPERTIES
    ENVIRONMENT ASAN_OPTIONS=malloc_context_size=0:quarantine_size_mb=8)

  rankwise_test_program(conformance_runner
    SOURCES conformance/simulator_test.cpp LIBRARIES rankwise::conformance SUITES conformance_sim)
  rankwise_conformance_column(conformance_sim)
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    target_compile_definitions(conformance_runner PRIVATE RANKWISE_EMULATED)
  endif()
endif()

# The rest needs threads or processes.
if(EMSCRIPTEN)
  return()
endif()

set(sources conformance/kit_test.cpp rendezvous/rendezvous_test.cpp sim/threads_test.cpp
  training/worker_test.cpp)
set(suites conformance_kit private_group rendezvous roll_call sim_threads worker)
if(NOT RANKWISE_TEST_THREADS_ONLY)
  # Their simulated ranks take turns, and sim_threads checks how.
  list(APPEND sources core/evaluation_test.cpp core/group_test.cpp core/known_metric_faults_test.cpp
    core/known_row_faults_test.cpp core/snapshot_test.cpp core/stream_test.cpp core/survivors_test.cpp
    docs/harness_test.cpp docs/topics_test.cpp training/backlog_test.cpp training/late_device_test.cpp
    training/started_sync_test.cpp training/training_test.cpp docs/results_test.cpp)
  list(APPEND suites backlog docs_harness docs_topics early_stopping evaluation group known_faults
    late_device lockstep normalizing snapshots started_syncs step_checks streams survivors
    docs_results)
endif()
rankwise_test_program(threaded_tests
  SOURCES ${sources} LIBRARIES rankwise::conformance rankwise_rendezvous SUITES ${suites})
target_compile_definitions(threaded_tests PRIVATE
  RANKWISE_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/core/fixtures")

if(NOT RANKWISE_TEST_THREADS_ONLY)
  rankwise_test_program(fault_simulation OPTIMISED
    SOURCES faults/checker.cpp faults/expected.cpp faults/play.cpp faults/schedule.cpp
      faults/simulation_test.cpp
    SUITES fault_simulation)
  target_compile_definitions(fault_simulation PRIVATE ${sampling})
endif()

if(RANKWISE_C AND RANKWISE_TEST_THREADS_ONLY)
  # The C interface starts no threads of its own.
  set_target_properties(rankwise_c rankwise_c_objects PROPERTIES EXCLUDE_FROM_ALL ON)
elseif(RANKWISE_C AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(c)
endif()

if(RANKWISE_NCCL)
  include(nccl/double.cmake)
endif()

# The rest needs the whole environment.
if(NOT (RANKWISE_TORCH OR RANKWISE_MPI))
  return()
endif()

# It replaces operator new, so it is a program of its own.
rankwise_test_program(memory_tests OPTIMISED SOURCES core/memory_test.cpp SUITES memory)

rankwise_test_program(statistics_sweep OPTIMISED SOURCES statistics/sweep.cpp)
# real_statistics runs it.
set_target_properties(statistics_sweep PROPERTIES RANKWISE_SUITES the_same_bits_at_world_1_to_8_under_every_plan)
rankwise_host_headers(statistics_sweep nlohmann/json.hpp)

find_package(Python REQUIRED COMPONENTS Interpreter)
rankwise_pytest(conformance_cases conformance/test_cases.py)
rankwise_pytest(real_samplers conformance/test_real_samplers.py
  RANKWISE_RUNNER=$<TARGET_FILE:conformance_runner>)
rankwise_pytest(real_statistics statistics RANKWISE_SWEEP=$<TARGET_FILE:statistics_sweep>)
rankwise_pytest(docs docs)

include(backends.cmake)
