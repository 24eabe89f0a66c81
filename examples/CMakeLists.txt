# A project of its own, which the packaging test builds. This tells the linter how it compiles.
if(TARGET rankwise::conformance)
  add_library(own_backend OBJECT EXCLUDE_FROM_ALL own_backend/conformance_test.cpp)
  target_link_libraries(own_backend PRIVATE rankwise::conformance)
endif()

if(RANKWISE_NCCL)
  add_subdirectory(nccl)
endif()

if(NOT RANKWISE_TORCH)
  return()
endif()

add_library(rankwise_example_support support/processes.cpp support/text_file.cpp)
rankwise_own_code(rankwise_example_support)
target_include_directories(rankwise_example_support PUBLIC .)
target_link_libraries(rankwise_example_support PUBLIC rankwise::torch)
rankwise_host_headers(rankwise_example_support boost/version.hpp)
rankwise_host_headers(rankwise_example_support CLI/CLI.hpp)

add_subdirectory(demo)
add_subdirectory(trainer)
