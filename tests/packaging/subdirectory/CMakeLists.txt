cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

add_executable(trainer ../on_backends.cpp)
set(RANKWISE_TORCH ON)
set(RANKWISE_NCCL ON)
set(RANKWISE_MPI ON)
add_subdirectory(third_party/rankwise rankwise)
target_link_libraries(trainer PRIVATE rankwise::torch rankwise::nccl rankwise::mpi)

add_executable(on_simulator ../on_simulator.cpp)
target_link_libraries(on_simulator PRIVATE rankwise::sim)
