# The NCCL backend on its test double, which needs only the headers of NCCL and CUDA.

# The same objects run on the test double and on GPUs.
add_library(nccl_suites OBJECT
  conformance/nccl_test.cpp nccl/nccl_test.cpp ${PROJECT_SOURCE_DIR}/examples/nccl/evaluate.cpp)
rankwise_own_code(nccl_suites)
set_property(GLOBAL APPEND PROPERTY RANKWISE_TEST_PROGRAMS nccl_suites)
target_compile_definitions(nccl_suites PRIVATE ${sampling})
target_compile_options(nccl_suites PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:-Wno-conversion>)
target_link_libraries(nccl_suites
  PUBLIC rankwise_test_main rankwise::conformance rankwise_nccl_objects)

rankwise_test_program(nccl_double_tests
  SOURCES nccl/double/checks_test.cpp nccl/double/cuda.cpp nccl/double/machine.cpp
    nccl/double/nccl.cpp nccl/double_only_test.cpp nccl/ranks_on_double.cpp
  LIBRARIES nccl_suites rankwise_nccl_objects
  SUITES nccl_double_checks nccl nccl_faults nccl_on_double conformance_nccl)
rankwise_conformance_column(conformance_nccl)

if(TARGET c_tests)
  target_sources(nccl_double_tests PRIVATE c/device_test.cpp)
  target_link_libraries(nccl_double_tests PRIVATE rankwise_c_objects)
  rankwise_suite(nccl_double_tests c_on_double)
endif()
