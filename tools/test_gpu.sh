#!/usr/bin/env bash
# ./dev test-gpu. It uses this machine's compiler, CMake, CUDA toolkit and PyTorch, and no network.
set -euo pipefail

usage() {
  cat <<'END'
Usage: ./dev test-gpu [--headers PATH]... [--build-only] [-- CTEST_OPTION...]
       ./dev test-gpu --pack-headers ARCHIVE.tar.xz

  --headers PATH     A folder or a tar archive with some of Eigen/, boost/, nlohmann/ and CLI/,
                     where this machine lacks them
  --build-only       Build the GPU tests and run nothing, for which no GPU is needed
  --pack-headers     Make such an archive, on a machine where ./dev works
END
}

root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
build=$root/build/gpu
python=${PYTHON:-python3}
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"

pack_headers() {
  local include
  include=$("$root/dev" exec printenv CONDA_PREFIX | tail -n 1)/include
  XZ_OPT=-1 tar --create --auto-compress --file "$1" \
    --directory "$include" boost nlohmann CLI --directory "$include/eigen3" Eigen
}

# Prints a folder with the headers of the folder or archive $1.
header_folder() {
  local unpacked
  [[ -e $1 ]] || die "there is no $1. Give --headers a folder or an archive; --help says more."
  if [[ -d $1 ]]; then realpath "$1" && return; fi
  unpacked=$root/build/gpu-headers/$(sha256sum <"$1" | cut -c1-16)
  if [[ ! -e $unpacked/.complete ]]; then
    mkdir -p "$unpacked"
    tar --extract --file "$1" --directory "$unpacked" || die "$1 is not a tar archive."
    touch "$unpacked/.complete"
  fi
  echo "$unpacked"
}

count_gpus() {
  if [[ $(nvidia-smi --list-gpus 2>/dev/null) != GPU* ]]; then
    die "there is no GPU here: nvidia-smi lists none. Nothing was tested. \
./dev test runs the NCCL backend on a test double instead."
  fi
  "$python" -c 'import torch; print(torch.cuda.device_count())'
}

# PyTorch, and then the NCCL that its wheel brings: one process cannot load two.
prefixes_of_torch() {
  "$python" - <<'END' || die "$python has no PyTorch with CUDA and NCCL. Set PYTHON to one that has."
import pathlib, sys, torch
if not (torch.distributed.is_available() and torch.distributed.is_nccl_available()):
    sys.exit(1)
print(torch.utils.cmake_prefix_path, pathlib.Path(torch.__file__).parents[1] / "nvidia/nccl", sep=";")
END
}

build_tests() {
  local nvcc cuda prefixes
  prefixes=$(prefixes_of_torch)
  nvcc=$(PATH=${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin command -v nvcc) ||
    die "PyTorch's CMake files need the CUDA toolkit, and there is no nvcc. Set CUDA_HOME."
  cuda=$(dirname "$(dirname "$nvcc")")
  # Nothing is compiled for the GPU. Naming an architecture only stops PyTorch from probing for one.
  TORCH_CUDA_ARCH_LIST=8.0 cmake -S "$root" -B "$build" -GNinja --log-level=ERROR -Wno-dev \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-O1 \
    -DCMAKE_PREFIX_PATH="$prefixes;$cuda" -DCMAKE_INCLUDE_PATH="$1" \
    -DCMAKE_CUDA_COMPILER="$nvcc" -DCUDA_TOOLKIT_ROOT_DIR="$cuda" \
    -DPython_EXECUTABLE="$(command -v "$python")" \
    -DRANKWISE_{TORCH,NCCL,EXAMPLES,TESTS,GPU_TESTS}=ON -DRANKWISE_INSTALL=OFF ||
    die "configuring failed. If headers are missing, give --headers; --help says more."
  cmake --build "$build" --parallel "$(nproc)" --target gpu_tests
}

run_tests() {
  export GLOO_SOCKET_IFNAME=lo NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
  # NCCL does not check pointers by default. The first name is that of versions before 2.29.7.
  export NCCL_CHECK_POINTERS=1 NCCL_CHECK_MODE=DEBUG_LOCAL
  # Hundreds of communicators are made, and each channel adds to the time for that.
  export NCCL_MAX_CTAS=${NCCL_MAX_CTAS:-1}
  rm -rf "$build/conformance"
  ctest --test-dir "$build" --label-regex '^gpu$' --output-on-failure --no-tests=error \
    --timeout 1800 "$@"
  "$python" "$root/tools/conformance_table.py" "$build/conformance"
}

header_folders=
build_only=false
while (($# > 0)); do
  case $1 in
    --headers)
      header_folders+="$(header_folder "${2:?needs a path}");"
      shift
      ;;
    --pack-headers)
      pack_headers "${2:?needs a file name}"
      exit
      ;;
    --build-only) build_only=true ;;
    -h | --help) usage && exit ;;
    --) shift && break ;;
    *) usage >&2 && die "there is no option '$1'." ;;
  esac
  shift
done

if ! $build_only; then
  RANKWISE_GPUS=$(count_gpus)
  ((RANKWISE_GPUS > 0)) || die "PyTorch sees no GPU. Check the driver and CUDA_VISIBLE_DEVICES."
  export RANKWISE_GPUS
fi
build_tests "$header_folders"
if $build_only; then
  echo "dev: the GPU tests are built. None was run."
else
  run_tests "$@"
fi
