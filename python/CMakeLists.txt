# nanobind builds on the stable ABI if it finds Development.SABIModule and Python is 3.12 or later.
# A wheel's tag decides that for the wheel. Other builds do it too, so that the tests run what ships.
if(SKBUILD)
  set(stable_abi ${SKBUILD_SABI_COMPONENT})
elseif(CMAKE_VERSION VERSION_GREATER_EQUAL 3.26)
  set(stable_abi OPTIONAL_COMPONENTS Development.SABIModule)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${stable_abi})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(rankwise_python STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
  src/derivations.cpp src/entry_points.cpp src/errors.cpp src/evaluation.cpp src/group.cpp
  src/metrics.cpp src/module.cpp src/objects.cpp src/padding.cpp src/pickling.cpp src/plan.cpp
  src/rendezvous.cpp src/report.cpp src/rows.cpp src/training.cpp src/turns.cpp src/undo.cpp
  src/values.cpp src/verbs.cpp src/worker.cpp)
rankwise_own_code(rankwise_python)
target_link_libraries(rankwise_python PRIVATE rankwise::sim rankwise_rendezvous ${CMAKE_DL_LIBS})
if(LINUX)
  # A trainer may load another copy of the core or of libstdc++, which must not mix with this one.
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
  file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: PyInit__core; local: *; };\n")
  target_link_options(rankwise_python PRIVATE LINKER:--version-script=${exports})
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/rankwise)
set_target_properties(rankwise_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
if(SKBUILD)
  install(TARGETS rankwise_python LIBRARY DESTINATION rankwise COMPONENT python)
  return()
endif()

# Links to the sources make this build folder a place to import the package from.
file(MAKE_DIRECTORY ${package})
# Python would prefer a module that an earlier build left under its version's own suffix.
get_target_property(suffix rankwise_python SUFFIX)
if(NOT suffix STREQUAL NB_SUFFIX)
  file(REMOVE ${package}/_core${NB_SUFFIX})
endif()
file(GLOB sources CONFIGURE_DEPENDS rankwise/*)
list(FILTER sources EXCLUDE REGEX __pycache__)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

add_custom_target(rankwise_python_stub
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR} ${Python_EXECUTABLE}
    ${PROJECT_SOURCE_DIR}/tools/write_stub.py ${CMAKE_CURRENT_SOURCE_DIR}/rankwise/_core.pyi
  DEPENDS rankwise_python)

if(RANKWISE_TESTS)
  foreach(suite IN ITEMS api conformance docs gloo install lightning trainers trl)
    rankwise_pytest(python_${suite} ../tests/python/${suite} PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR})
  endforeach()
  rankwise_conformance_column(python_conformance)
endif()
