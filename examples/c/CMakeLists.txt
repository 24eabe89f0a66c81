cmake_minimum_required(VERSION 3.25)
project(trainer LANGUAGES C)

find_package(MPI REQUIRED)
find_package(rankwise REQUIRED COMPONENTS c)
add_executable(trainer trainer.c)
target_link_libraries(trainer PRIVATE rankwise::c MPI::MPI_C)
