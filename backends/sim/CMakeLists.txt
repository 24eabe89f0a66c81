add_library(rankwise_sim
  rankwise/sim/network.cpp rankwise/sim/raw.cpp rankwise/sim/run.cpp rankwise/sim/trace.cpp)
rankwise_library(sim)
target_link_libraries(rankwise_sim PUBLIC rankwise::core)

if(NOT EMSCRIPTEN)
  target_sources(rankwise_sim PRIVATE rankwise/sim/threads.cpp)
  target_link_libraries(rankwise_sim PRIVATE Threads::Threads)
endif()
