# Objects of their own, so that the tests can link these very ones to a double of NCCL and CUDA.
add_library(rankwise_nccl_objects OBJECT
  rankwise/nccl/cuda.cpp
  rankwise/nccl/device_view.cpp
  rankwise/nccl/link.cpp
  rankwise/nccl/staging.cpp
  rankwise/nccl/transport.cpp
)
rankwise_own_code(rankwise_nccl_objects)
set_target_properties(rankwise_nccl_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(rankwise_nccl_objects PUBLIC . PRIVATE ../common)
target_link_libraries(rankwise_nccl_objects PUBLIC rankwise::core rankwise::nccl_headers)

add_library(rankwise_nccl $<TARGET_OBJECTS:rankwise_nccl_objects>)
rankwise_library(nccl)
target_link_libraries(rankwise_nccl PUBLIC rankwise::core rankwise::nccl_libraries PRIVATE Threads::Threads)
