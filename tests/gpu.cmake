# What ./dev test-gpu builds. tools/test_gpu.sh runs it, so that each part prints as it goes.

rankwise_test_program(nccl_gpu_tests
  SOURCES nccl/ranks_on_gpus.cpp LIBRARIES nccl_suites rankwise::nccl rankwise::torch)
set_target_properties(nccl_gpu_tests PROPERTIES RANKWISE_SUITES "nccl;nccl_faults;conformance_nccl")
set_property(GLOBAL APPEND PROPERTY RANKWISE_PYTEST_PATHS ${CMAKE_CURRENT_SOURCE_DIR}/python/gpu)

if(RANKWISE_PYTHON)
  foreach(subject IN ITEMS tensors large_sums started_sync)
    rankwise_pytest(python_stand_in_${subject} python/gpu/test_${subject}.py
      RANKWISE_GPUS=0 PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  endforeach()
endif()

# A target that compiles a .cu file each time, with the nvcc on PATH. Further arguments are flags.
function(rankwise_nvcc_check name)
  set(ours c core backends/mpi backends/nccl backends/sim backends/torch)
  list(TRANSFORM ours PREPEND -I${PROJECT_SOURCE_DIR}/)
  set(theirs $<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES> ${RANKWISE_NCCL_INCLUDE_DIR}
    $<TARGET_PROPERTY:torch,INTERFACE_INCLUDE_DIRECTORIES>)
  # Eigen draws warnings without the relaxed constexpr.
  add_custom_target(${name} VERBATIM COMMAND_EXPAND_LISTS
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} nvcc -std=c++20 --expt-relaxed-constexpr
      --Werror=all-warnings -ccbin ${CMAKE_CXX_COMPILER}
      ${ours} "-isystem=$<JOIN:$<REMOVE_DUPLICATES:${theirs}>,;-isystem=>" ${ARGN}
      -c ${CMAKE_CURRENT_SOURCE_DIR}/packaging/in_cuda.cu -o ${name}.o)
endfunction()

rankwise_nvcc_check(in_cuda)
# LibTorch's headers take nvcc far longer, so ./dev test leaves this one out.
rankwise_nvcc_check(in_cuda_with_torch -DWITH_TORCH)
