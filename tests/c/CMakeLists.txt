enable_language(C)

add_executable(c_tests abi.c bad_input.c evaluations.c main.c metrics.c verbs.c)
set_target_properties(c_tests PROPERTIES
  C_STANDARD 11 C_EXTENSIONS OFF
  # The C++ driver brings the runtime of whichever sanitizer the library was built with.
  LINKER_LANGUAGE CXX)
math(EXPR version
  "${PROJECT_VERSION_MAJOR} * 10000 + ${PROJECT_VERSION_MINOR} * 100 + ${PROJECT_VERSION_PATCH}")
target_compile_definitions(c_tests PRIVATE _POSIX_C_SOURCE=200809L EXPECTED_VERSION=${version}
  WITH_MPI=$<BOOL:${RANKWISE_MPI}> WITH_NCCL=$<BOOL:${RANKWISE_NCCL}>)
target_compile_options(c_tests PRIVATE -O0 -Wall -Wextra -Wpedantic -Wconversion -Wstrict-prototypes)
target_link_libraries(c_tests PRIVATE rankwise::c Threads::Threads)
add_test(NAME c_interface COMMAND c_tests)
