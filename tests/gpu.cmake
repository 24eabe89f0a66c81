# The GPU tests are always built. Outside ./dev test-gpu, CTest lists them as not run.
option(RANKWISE_GPU_TESTS "Run the tests that need a GPU" OFF)

rankwise_test_program(nccl_gpu_tests
  SOURCES nccl/ranks_on_gpus.cpp LIBRARIES nccl_suites rankwise::nccl rankwise::torch)
add_custom_target(gpu_tests
  DEPENDS nccl_gpu_tests torch_tests rankwise_nccl_example rankwise_trainer)

set(gpu_rank ${CMAKE_CURRENT_SOURCE_DIR}/nccl/gpu_rank.sh)
foreach(suite nccl nccl_faults conformance_nccl)
  rankwise_suite(nccl_gpu_tests ${suite} NAME gpu_${suite} LAUNCHER ${torchrun} 4 ${gpu_rank})
endforeach()
rankwise_conformance_column(gpu_conformance_nccl)

# A run that failed may have left its id behind.
set(id_file ${CMAKE_CURRENT_BINARY_DIR}/nccl_example_id)
add_test(NAME gpu_nccl_example COMMAND sh -c "rm -f \"$0\" && exec \"$@\" \"$0\"" ${id_file}
  ${torchrun} 3 ${gpu_rank} $<TARGET_FILE:rankwise_nccl_example>)
set_tests_properties(gpu_nccl_example PROPERTIES
  PASS_REGULAR_EXPRESSION "109 samples, 35 repeats dropped: mean=3906 sum=425754"
  FAIL_REGULAR_EXPRESSION ChildFailedError)

rankwise_suite(torch_tests device_tensors NAME gpu_device_tensors)
set_tests_properties(gpu_device_tensors PROPERTIES ENVIRONMENT RANKWISE_TEST_DEVICE=cuda)
rankwise_pytest(gpu_trainer trainer RANKWISE_TRAINER=$<TARGET_FILE:rankwise_trainer>)

set_tests_properties(
  gpu_nccl gpu_nccl_faults gpu_conformance_nccl gpu_nccl_example gpu_device_tensors gpu_trainer
  PROPERTIES LABELS gpu DISABLED $<NOT:$<BOOL:${RANKWISE_GPU_TESTS}>>)
