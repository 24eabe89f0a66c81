add_library(rankwise_conformance
  rankwise/conformance/calls.cpp
  rankwise/conformance/evaluation_calls.cpp
  rankwise/conformance/load.cpp
  rankwise/conformance/metrics_calls.cpp
  rankwise/conformance/node.cpp
  rankwise/conformance/perform.cpp
  rankwise/conformance/rows.cpp
  rankwise/conformance/run.cpp
  rankwise/conformance/table.cpp
  rankwise/conformance/training_calls.cpp
  rankwise/conformance/values.cpp
)
rankwise_library(conformance)
rankwise_host_headers(rankwise_conformance boost/version.hpp)
rankwise_host_headers(rankwise_conformance nlohmann/json.hpp)
target_link_libraries(rankwise_conformance PUBLIC rankwise::sim $<INSTALL_INTERFACE:rankwise::boost>)
# It takes far longer to optimise than to run.
target_compile_options(rankwise_conformance PRIVATE -O0)

set(installed ${CMAKE_INSTALL_DATADIR}/rankwise/conformance)
if(RANKWISE_INSTALL)
  install(DIRECTORY ../cases DESTINATION ${installed})
  install(FILES ../schema.json DESTINATION ${installed})
endif()
target_compile_definitions(rankwise_conformance INTERFACE
  "$<BUILD_INTERFACE:RANKWISE_CONFORMANCE_CASES=\"${CMAKE_CURRENT_SOURCE_DIR}/../cases\">"
  "$<INSTALL_INTERFACE:RANKWISE_CONFORMANCE_CASES=\"$<INSTALL_PREFIX>/${installed}/cases\">")
