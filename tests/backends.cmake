# The tests of the native backends, their examples and the package.

if(RANKWISE_MPI)
  rankwise_test_program(mpi_tests
    SOURCES conformance/mpi_test.cpp mpi/mpi_test.cpp LIBRARIES rankwise::mpi rankwise::conformance)
  # Open MPI, on shared memory alone.
  set(mpiexec ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe --bind-to none
    --mca pml ob1 --mca btl self,sm --mca coll ^ucc,hcoll --mca mpi_yield_when_idle 1)
  rankwise_suite(mpi_tests mpi LAUNCHER ${mpiexec} -n 3)
  rankwise_suite(mpi_tests conformance_mpi LAUNCHER ${mpiexec} -n 4)
  rankwise_conformance_column(conformance_mpi)
endif()

if(RANKWISE_NCCL)
  rankwise_test_program(nccl_no_gpu_tests
    SOURCES nccl/no_gpu_test.cpp LIBRARIES rankwise::nccl SUITES nccl_without_gpu)
  set_tests_properties(nccl_without_gpu PROPERTIES
    ENVIRONMENT "CUDA_VISIBLE_DEVICES=-1;NCCL_SOCKET_IFNAME=lo;NCCL_IB_DISABLE=1")
endif()

if(NOT RANKWISE_TORCH)
  return()
endif()

set(torchrun ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/loopback_torchrun.py)

rankwise_test_program(torch_tests
  SOURCES conformance/gloo_test.cpp docs/examples_test.cpp docs/training_test.cpp
    torch/device_test.cpp torch/gloo_test.cpp torch/tensor_test.cpp
  LIBRARIES rankwise::torch rankwise::conformance SUITES device_tensors docs_training tensors)
rankwise_suite(torch_tests gloo LAUNCHER ${torchrun} 3)
rankwise_suite(torch_tests docs_examples LAUNCHER ${torchrun} 3)
rankwise_suite(torch_tests conformance_gloo LAUNCHER ${torchrun} 4)
rankwise_conformance_column(conformance_gloo)

add_executable(faulty_rank faults/faulty_rank.cpp)
rankwise_own_code(faulty_rank)
rankwise_host_headers(faulty_rank nlohmann/json.hpp)
rankwise_unoptimised(faulty_rank)
target_link_libraries(faulty_rank PRIVATE rankwise::torch)

rankwise_pytest(real_faults faults RANKWISE_FAULTY_RANK=$<TARGET_FILE:faulty_rank>)

if(RANKWISE_PYTHON)
  add_executable(mixed_rank torch/mixed_rank.cpp)
  rankwise_own_code(mixed_rank)
  rankwise_host_headers(mixed_rank nlohmann/json.hpp)
  rankwise_unoptimised(mixed_rank)
  target_link_libraries(mixed_rank PRIVATE rankwise::torch)
  rankwise_pytest(mixed_group torch
    RANKWISE_MIXED_RANK=$<TARGET_FILE:mixed_rank> PYTHONPATH=${PROJECT_BINARY_DIR}/python)

  # It needs network namespaces. Where it cannot make them, CTest lists it as not run, and the
  # reason is in this file.
  rankwise_pytest(hosts hosts RANKWISE_LEFT_OUT=${PROJECT_BINARY_DIR}/left_out.txt
    RANKWISE_FAULTY_RANK=$<TARGET_FILE:faulty_rank> PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  set_tests_properties(hosts PROPERTIES SKIP_REGULAR_EXPRESSION "[0-9]+ skipped in ")
endif()

if(NOT RANKWISE_EXAMPLES)
  return()
endif()

rankwise_unoptimised(rankwise_demo)
rankwise_unoptimised(rankwise_trainer)
rankwise_pytest(demo demo RANKWISE_DEMO=$<TARGET_FILE:rankwise_demo>)
rankwise_pytest(trainer trainer RANKWISE_TRAINER=$<TARGET_FILE:rankwise_trainer> RANKWISE_GPUS=0)

if(NOT RANKWISE_NCCL)
  return()
endif()

rankwise_pytest(without_gpu nccl RANKWISE_NCCL_EXAMPLE=$<TARGET_FILE:rankwise_nccl_example>)

if(RANKWISE_MPI AND RANKWISE_INSTALL)
  list(JOIN mpiexec " " launcher)
  # ccache serves a later run only if the installation has the same path in it.
  string(MD5 this_build ${PROJECT_BINARY_DIR})
  rankwise_pytest(packaging packaging PYTEST_ADDOPTS=--basetemp=/tmp/rankwise-packaging-${this_build}
    RANKWISE_BUILD=${PROJECT_BINARY_DIR} "RANKWISE_MPIEXEC=${launcher}")
  if(RANKWISE_C)
    rankwise_pytest(c_package c RANKWISE_BUILD=${PROJECT_BINARY_DIR} "RANKWISE_MPIEXEC=${launcher}")
  endif()
  # Projects of their own, which that test builds. This tells the linter how they compile.
  foreach(consumer on_backends on_simulator other_flags without_eigen)
    add_library(${consumer} OBJECT EXCLUDE_FROM_ALL packaging/${consumer}.cpp)
    target_link_libraries(${consumer} PRIVATE rankwise::sim rankwise::torch rankwise::nccl rankwise::mpi)
  endforeach()
endif()

include(gpu.cmake)
