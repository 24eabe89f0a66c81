add_executable(rankwise_trainer main.cpp model.cpp replicas.cpp train.cpp)
rankwise_own_code(rankwise_trainer)
target_link_libraries(rankwise_trainer PRIVATE rankwise_example_support)
if(TARGET rankwise::nccl_headers)
  # A CUDA build of LibTorch includes nccl.h, but does not bring it.
  target_link_libraries(rankwise_trainer PRIVATE rankwise::nccl_headers)
endif()
