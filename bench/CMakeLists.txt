find_package(benchmark REQUIRED)

# They are built on request. The linter sees that they compile.
add_custom_target(benchmarks)
function(rankwise_benchmark name)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  rankwise_own_code(bench_${name})
  rankwise_host_headers(bench_${name} nlohmann/json.hpp)
  target_link_libraries(bench_${name} PRIVATE ${ARGN})
  add_dependencies(benchmarks bench_${name})
endfunction()

rankwise_benchmark(sums rankwise::core benchmark::benchmark)
rankwise_benchmark(merge rankwise_rendezvous benchmark::benchmark)
rankwise_benchmark(finish rankwise::core)
rankwise_benchmark(gloo rankwise::torch)
rankwise_benchmark(mpi rankwise::mpi rankwise::sim)

# The floors get the same instructions as the kernel that they are compared with.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  target_compile_options(bench_sums PRIVATE -mavx2 -mfma)
endif()
