# The programs and snapshots of each release, run against this build. README.md has the rules.
set(releases 0.1)

function(rankwise_released_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  rankwise_warnings(${name})
  # Boost.Test trips GCC's warning. Optimising would take far longer than running.
  target_compile_options(${name} PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:-Wno-conversion>)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
endfunction()

# The programs need threads.
if(EMSCRIPTEN)
  return()
endif()

foreach(release IN LISTS releases)
  set(name released_${release})
  rankwise_released_program(${name}_cpp
    SOURCES ${release}/cpp/interface_test.cpp ${release}/cpp/snapshots_test.cpp
    LIBRARIES rankwise_test_main)
  target_compile_definitions(${name}_cpp PRIVATE
    RANKWISE_SNAPSHOTS="${CMAKE_CURRENT_SOURCE_DIR}/${release}/snapshots")
  add_test(NAME ${name}_cpp COMMAND ${name}_cpp)

  # Only its own release ever runs it. This tells the linter how it compiles.
  rankwise_released_program(${name}_writer
    SOURCES ${release}/cpp/write_snapshots.cpp LIBRARIES rankwise::sim)
  set_target_properties(${name}_writer PROPERTIES EXCLUDE_FROM_ALL ON)

  if(RANKWISE_TORCH AND RANKWISE_MPI AND RANKWISE_NCCL)
    rankwise_released_program(${name}_backends SOURCES ${release}/cpp/backends_test.cpp
      LIBRARIES rankwise_test_main rankwise::conformance rankwise::mpi rankwise::nccl rankwise::torch)
    add_test(NAME ${name}_backends COMMAND ${name}_backends)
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
