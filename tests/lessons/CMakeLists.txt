rankwise_test_program(lesson_tests
  SOURCES ../sim/raw_test.cpp chapters_test.cpp column_test.cpp evaluation_test.cpp
  LIBRARIES rankwise_lessons
  SUITES sim_raw lesson_chapters lesson_column lesson_evaluation)

if(RANKWISE_TORCH)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  rankwise_pytest(real_recipes test_real_recipes.py RANKWISE_LESSONS=$<TARGET_FILE:lessons>)
endif()

# The C++ that the page shows is compiled, so that it stays true to the interfaces.
if(RANKWISE_MPI)
  set(listings ${PROJECT_SOURCE_DIR}/web/listings)
  add_library(listings OBJECT ${listings}/usual.cpp ${listings}/with_rankwise.cpp)
  rankwise_own_code(listings)
  target_compile_options(listings PRIVATE -O0)
  target_link_libraries(listings PRIVATE rankwise::mpi)
endif()
