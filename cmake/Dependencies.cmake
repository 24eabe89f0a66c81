# What each component needs from outside. The build and the installed package both read this.

set(RANKWISE_COMPONENTS core sim torch mpi nccl conformance c)
# LibTorch 2.9 lacks calls that making a Gloo group needs, and NCCL 2.17 cannot split.
set(RANKWISE_torch_OLDEST 2.10)
set(RANKWISE_nccl_OLDEST 2.18)
set(RANKWISE_core_NEEDS "Eigen 3.4 or later")
set(RANKWISE_sim_NEEDS "a threads library")
set(RANKWISE_torch_NEEDS "LibTorch or PyTorch ${RANKWISE_torch_OLDEST} or later, with distributed support")
set(RANKWISE_mpi_NEEDS "an MPI 3 library, such as Open MPI")
set(RANKWISE_nccl_NEEDS "NCCL ${RANKWISE_nccl_OLDEST} or later and the CUDA runtime, with their headers")
set(RANKWISE_c_NEEDS "a C++20 compiler")
set(RANKWISE_conformance_NEEDS "Boost's headers")

# Makes an imported target, if all its parts were found.
macro(_rankwise_import target includes libraries)
  set(_rankwise_found FALSE)
  if(NOT "${includes};${libraries}" MATCHES "NOTFOUND")
    set(_rankwise_found TRUE)
    if(NOT TARGET ${target})
      add_library(${target} INTERFACE IMPORTED GLOBAL)
      set_target_properties(${target} PROPERTIES
        INTERFACE_INCLUDE_DIRECTORIES "${includes}" INTERFACE_LINK_LIBRARIES "${libraries}")
    endif()
  endif()
endmacro()

function(_rankwise_read_nccl_version folder version)
  if(EXISTS "${folder}/nccl.h")
    file(STRINGS "${folder}/nccl.h" numbers REGEX "^#define NCCL_(MAJOR|MINOR|PATCH) ")
    list(TRANSFORM numbers REPLACE "[^0-9]" "")
    list(JOIN numbers . numbers)
    set(${version} "${numbers}" PARENT_SCOPE)
  endif()
endfunction()

# Sets `problem` to a message if something is missing or too old. It is a macro so that what the
# packages define reaches the caller.
macro(_rankwise_find_dependencies component problem)
  set(_rankwise_found FALSE)
  set(_rankwise_version "")
  if("${component}" STREQUAL "core")
    # Eigen 5 does not answer to a request for 3.4. It is only headers, so a cross build may take
    # the host's.
    find_package(Eigen3 QUIET NO_MODULE NO_CMAKE_FIND_ROOT_PATH)
    if(Eigen3_FOUND AND Eigen3_VERSION VERSION_GREATER_EQUAL 3.4)
      set(_rankwise_found TRUE)
    elseif(NOT Eigen3_FOUND)
      find_path(RANKWISE_EIGEN_INCLUDE_DIR Eigen/Core PATH_SUFFIXES eigen3)
      _rankwise_import(Eigen3::Eigen "${RANKWISE_EIGEN_INCLUDE_DIR}" "")
    endif()
  elseif("${component}" STREQUAL "sim")
    find_package(Threads QUIET)
    if(Threads_FOUND OR EMSCRIPTEN)
      set(_rankwise_found TRUE)
    endif()
  elseif("${component}" STREQUAL "torch")
    find_package(Torch QUIET)
    set(_rankwise_found ${Torch_FOUND})
    set(_rankwise_version "${Torch_VERSION}")
    set(_rankwise_place Torch_DIR)
  elseif("${component}" STREQUAL "mpi")
    set(MPI_CXX_SKIP_MPICXX ON)
    find_package(MPI QUIET COMPONENTS CXX)
    set(_rankwise_found ${MPI_CXX_FOUND})
  elseif("${component}" STREQUAL "nccl")
    set(_rankwise_cuda targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
      # CUDA's name for ARM servers, such as Grace. Its aarch64 is for Jetson.
      list(PREPEND _rankwise_cuda targets/sbsa-linux/include)
    endif()
    list(TRANSFORM _rankwise_cuda PREPEND ../ OUTPUT_VARIABLE _rankwise_cuda_beside)
    # FindCUDAToolkit needs nvcc, and can pair one toolkit's headers with another's library.
    find_path(RANKWISE_CUDART_INCLUDE_DIR cuda_runtime_api.h
      PATHS /usr/local/cuda PATH_SUFFIXES include ${_rankwise_cuda} ${_rankwise_cuda_beside})
    find_library(RANKWISE_CUDART_LIBRARY NAMES cudart libcudart.so.13 libcudart.so.12
      NO_DEFAULT_PATH PATHS ${RANKWISE_CUDART_INCLUDE_DIR}/.. PATH_SUFFIXES lib lib64 lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
    find_path(RANKWISE_NCCL_INCLUDE_DIR nccl.h)
    _rankwise_read_nccl_version("${RANKWISE_NCCL_INCLUDE_DIR}" _rankwise_version)
    set(_rankwise_place RANKWISE_NCCL_INCLUDE_DIR)
    # A wheel has only the second name, and must not lose to a libnccl.so later on the path.
    find_library(RANKWISE_NCCL_LIBRARY NAMES nccl libnccl.so.2 NAMES_PER_DIR)
    _rankwise_import(rankwise::nccl_headers "${RANKWISE_CUDART_INCLUDE_DIR};${RANKWISE_NCCL_INCLUDE_DIR}" "")
    _rankwise_import(rankwise::nccl_libraries "${RANKWISE_CUDART_INCLUDE_DIR};${RANKWISE_NCCL_INCLUDE_DIR}"
      "${RANKWISE_NCCL_LIBRARY};${RANKWISE_CUDART_LIBRARY}")
  elseif("${component}" STREQUAL "conformance")
    find_path(RANKWISE_boost_INCLUDE_DIR boost/test/unit_test.hpp NO_CMAKE_FIND_ROOT_PATH)
    _rankwise_import(rankwise::boost "${RANKWISE_boost_INCLUDE_DIR}" "")
  endif()

  set(${problem} "")
  if(NOT _rankwise_found)
    set(${problem} "rankwise's ${component} component needs ${RANKWISE_${component}_NEEDS}. \
Install that, and add its prefix to CMAKE_PREFIX_PATH.")
  elseif(_rankwise_version AND _rankwise_version VERSION_LESS RANKWISE_${component}_OLDEST)
    set(${problem} "rankwise's ${component} component needs ${RANKWISE_${component}_NEEDS}, and \
${${_rankwise_place}} has version ${_rankwise_version}. Put the prefix of a later one first in \
CMAKE_PREFIX_PATH, and configure again with --fresh.")
  endif()
endmacro()
