# Objects that become part of the LibTorch backend and of the Python module, so nothing is installed.
add_library(rankwise_rendezvous OBJECT EXCLUDE_FROM_ALL
  rankwise/backends/alarm.cpp
  rankwise/backends/all_gather.cpp
  rankwise/backends/bruck.cpp
  rankwise/backends/endpoint.cpp
  rankwise/backends/handshake.cpp
  rankwise/backends/mesh.cpp
  rankwise/backends/network.cpp
  rankwise/backends/private_group.cpp
  rankwise/backends/rendezvous.cpp
  rankwise/backends/roll.cpp
  rankwise/backends/roll_call.cpp
  rankwise/backends/side_thread.cpp
  rankwise/backends/worker.cpp
)
rankwise_own_code(rankwise_rendezvous)
# A process may load both copies, which must not mix.
set_target_properties(rankwise_rendezvous PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(rankwise_rendezvous PUBLIC .)
target_link_libraries(rankwise_rendezvous PUBLIC rankwise::core Threads::Threads ${CMAKE_DL_LIBS})
