add_library(rankwise_torch
  rankwise/torch/gloo.cpp
  rankwise/torch/launcher.cpp
  rankwise/torch/tensor.cpp
  rankwise/torch/tensor_check.cpp
  rankwise/torch/transport.cpp
  $<TARGET_OBJECTS:rankwise_rendezvous>
)
rankwise_library(torch)
target_include_directories(rankwise_torch PRIVATE ../common)
target_link_libraries(rankwise_torch PUBLIC rankwise::core torch PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# Some builds of LibTorch contain Gloo but leave out the Gloo headers that their own include.
find_path(RANKWISE_GLOO_HEADERS gloo/algorithm.h PATHS ${TORCH_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(NOT RANKWISE_GLOO_HEADERS)
  set(stand_ins ${CMAKE_CURRENT_BINARY_DIR}/gloo_stand_ins)
  foreach(header algorithm common/error context rendezvous/store transport/device)
    file(CONFIGURE OUTPUT ${stand_ins}/gloo/${header}.h
      CONTENT "#include \"rankwise/torch/gloo_declarations.hpp\"\n")
  endforeach()
  target_include_directories(rankwise_torch PRIVATE ${stand_ins})
endif()
