add_library(rankwise_lessons STATIC
  stage/numbers.cpp
  stage/stage.cpp
  stage/timeline.cpp
  stage/verdict.cpp
  lessons/agreement.cpp
  lessons/audit.cpp
  lessons/column.cpp
  lessons/dataset.cpp
  lessons/evaluation.cpp
  lessons/flow.cpp
  lessons/malformed.cpp
  lessons/means.cpp
  lessons/recipes.cpp
  lessons/rounding.cpp
  lessons/shapes.cpp
  lessons/uneven.cpp
  binding/respond.cpp
)
rankwise_own_code(rankwise_lessons)
target_include_directories(rankwise_lessons PUBLIC .)
target_link_libraries(rankwise_lessons PUBLIC rankwise::sim)
rankwise_host_headers(rankwise_lessons nlohmann/json.hpp)

if(EMSCRIPTEN)
  # Streams would bring locales into the module.
  target_compile_definitions(rankwise_lessons PRIVATE JSON_NO_IO)
  add_executable(lessons binding/module.cpp)
  set_target_properties(lessons PROPERTIES SUFFIX .mjs)
  target_link_options(lessons PRIVATE --no-entry -sENVIRONMENT=worker -sFILESYSTEM=0 -sWASM_BIGINT
    -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB -sDYNAMIC_EXECUTION=0
    -sEXPORTED_FUNCTIONS=_respond,_free -sEXPORTED_RUNTIME_METHODS=stringToNewUTF8,UTF8ToString)
else()
  # Only tests use this build, and optimising it would take longer than they run.
  target_compile_options(rankwise_lessons PRIVATE -O0)
  # Nothing here calls module.cpp. It is built so that the linter sees it.
  add_executable(lessons binding/main.cpp binding/module.cpp)
endif()
rankwise_own_code(lessons)
target_link_libraries(lessons PRIVATE rankwise_lessons)

if(RANKWISE_TESTS AND NOT EMSCRIPTEN)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/lessons tests)
endif()
