# The programs and snapshots of each release, run against this build. README.md has the rules.
set(releases 0.1)

# The programs need threads, but run only one at a time.
if(EMSCRIPTEN OR RANKWISE_TEST_THREADS_ONLY)
  return()
endif()

foreach(release IN LISTS releases)
  set(name released_${release})
  rankwise_test_program(${name}_cpp WHOLE
    SOURCES ${release}/cpp/interface_test.cpp ${release}/cpp/snapshots_test.cpp)
  target_compile_definitions(${name}_cpp PRIVATE
    RANKWISE_SNAPSHOTS="${CMAKE_CURRENT_SOURCE_DIR}/${release}/snapshots")

  # Only its own release ever runs it. This tells the linter how it compiles.
  add_executable(${name}_writer EXCLUDE_FROM_ALL ${release}/cpp/write_snapshots.cpp)
  target_link_libraries(${name}_writer PRIVATE rankwise::sim)

  if(RANKWISE_TORCH AND RANKWISE_MPI AND RANKWISE_NCCL)
    rankwise_test_program(${name}_backends WHOLE SOURCES ${release}/cpp/backends_test.cpp
      LIBRARIES rankwise::conformance rankwise::mpi rankwise::nccl rankwise::torch)
    # One process, with Gloo on loopback and Open MPI on no network.
    set_tests_properties(${name}_backends PROPERTIES ENVIRONMENT
      "GLOO_SOCKET_IFNAME=lo;OMPI_MCA_pml=ob1;OMPI_MCA_btl=self;OMPI_MCA_coll=^ucc,hcoll")
  endif()
endforeach()

if(RANKWISE_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  rankwise_pytest(released_unchanged test_unchanged.py)
  foreach(release IN LISTS releases)
    rankwise_pytest(released_${release}_python ${release}/python PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  endforeach()
endif()
