# Compiles the files of a target as one. Most of a file's time goes on the templates of the standard
# library, Boost.Test and LibTorch, which they then share. Their private names must differ.
set(RANKWISE_UNITY "" CACHE STRING "What to make unity builds of: a list of core and others")

function(rankwise_unity target)
  # Relative paths let ccache serve every clone.
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 UNITY_BUILD_RELOCATABLE ON)
  # GCC takes a file that is included for a header, where private types would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

if(others IN_LIST RANKWISE_UNITY)
  get_property(programs GLOBAL PROPERTY RANKWISE_TEST_PROGRAMS)
  foreach(target IN LISTS programs
      ITEMS rankwise_conformance rankwise_lessons rankwise_demo rankwise_trainer rankwise_nccl_example)
    if(TARGET ${target})
      rankwise_unity(${target})
    endif()
  endforeach()
endif()

# The core goes by folder, so that a change recompiles little. CMake leaves a file that has flags of
# its own by itself.
if(core IN_LIST RANKWISE_UNITY)
  rankwise_unity(rankwise_sim)
  rankwise_unity(rankwise_core)
  set_target_properties(rankwise_core PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources rankwise_core SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/core)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} TARGET_DIRECTORY rankwise_core PROPERTIES UNITY_GROUP ${group})
  endforeach()
endif()
