# shellcheck shell=bash disable=SC2154 # ./dev sources this, and sets $root and $caller_dir.
# ./dev test-gpu. It uses this machine's compiler, CMake, CUDA toolkit and PyTorch, and no network.

gpu_usage() {
  cat <<'END'
Usage: ./dev test-gpu [--headers PATH]... [--build-only | --stand-in] [PART...]
       ./dev test-gpu --pack-headers ARCHIVE.tar.xz

Each part builds what it needs and then runs. With no PART all run, in this order:

  python             Device tensors, graph capture, and a private and a borrowed group
  mixins             The Trainer and Lightning mixins
  nccl               The NCCL backend, its conformance and its example
  timing             Recording and a log step, beside .item() and TorchMetrics
  libtorch           Device tensors in C++, and LibTorch's backend in a .cu file
  faults             The NCCL backend with absent ranks and stuck streams
  trainer            The C++ trainer example

  --headers PATH     A folder or a tar archive with some of Eigen/, boost/, nlohmann/ and CLI/,
                     where this machine lacks them
  --pack-headers     Make such an archive, on a machine where ./dev works
  --build-only       Build the parts and run nothing, for which no GPU is needed
  --stand-in         Run the parts on CPU stand-ins, in the usual environment. That tests the tests
END
}

gpu_parts=(python mixins nccl timing libtorch faults trainer)
declare -A gpu_targets=(
  [python]=rankwise_python
  [mixins]=rankwise_python
  [nccl]="nccl_gpu_tests rankwise_nccl_example"
  [timing]=rankwise_python
  [libtorch]="torch_tests in_cuda_with_torch"
  [faults]=nccl_gpu_tests
  [trainer]=rankwise_trainer
)

pack_headers() {
  local include
  enter_environment
  include=$CONDA_PREFIX/include
  XZ_OPT=-1 tar --create --auto-compress --file "$1" \
    --directory "$include" boost nlohmann CLI --directory "$include/eigen3" Eigen
}

from_caller() { (cd "$caller_dir" && realpath -m "$1"); }

# Prints a folder with the headers of the folder or archive $1.
header_folder() {
  local unpacked
  [[ -e $1 ]] || die "there is no $1. Give --headers a folder or an archive; --help says more."
  if [[ -d $1 ]]; then echo "$1" && return; fi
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
--stand-in runs the parts on the CPU instead."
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

configure_for_gpus() {
  local nvcc cuda prefixes
  prefixes=$(prefixes_of_torch)
  PATH=${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin
  nvcc=$(command -v nvcc) ||
    die "PyTorch's CMake files need the CUDA toolkit, and there is no nvcc. Set CUDA_HOME."
  cuda=$(dirname "$(dirname "$nvcc")")
  # No program has GPU code. Naming an architecture only stops PyTorch from probing for one.
  TORCH_CUDA_ARCH_LIST=8.0 cmake -S "$root" -B "$folder" -GNinja --log-level=ERROR -Wno-dev \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-O2 \
    -DCMAKE_PREFIX_PATH="$prefixes;$cuda" -DCMAKE_INCLUDE_PATH="$1" \
    -DCMAKE_CUDA_COMPILER="$nvcc" -DCUDA_TOOLKIT_ROOT_DIR="$cuda" \
    -DPython_EXECUTABLE="$(command -v "$python")" \
    -DRANKWISE_{TORCH,NCCL,PYTHON,EXAMPLES,TESTS}=ON -DRANKWISE_INSTALL=OFF ||
    die "configuring failed. If headers are missing, give --headers; --help says more."
}

# The limit only turns a hang into a failure.
limited() { timeout --foreground --verbose --kill-after=10 240 "$@"; }

on_ranks() {
  limited "$python" tools/loopback_torchrun.py "$1" tests/nccl/gpu_rank.sh "${@:2}"
}

# A rank that went on after a failure would be out of step with the other.
pytest_on_two_ranks() { on_ranks 2 "$python" -m pytest -vv --exitfirst "$1"; }

nccl_suite() {
  if [[ $device == cuda ]]; then
    on_ranks 4 "$folder/tests/nccl_gpu_tests" --run_test="$1"
  else
    limited "$folder/tests/nccl_double_tests" --run_test="$1"
  fi
}

nccl_example() {
  local id=$folder/nccl_example_id
  if [[ $device == cpu ]]; then
    echo "dev: the example's program needs a GPU. The suite nccl has run its code on the double."
    return
  fi
  rm -f "$id" # A run that failed may have left it behind.
  on_ranks 3 "$folder/examples/nccl/rankwise_nccl_example" "$id" | tee "$id.log" &&
    grep --quiet "109 samples, 35 repeats dropped: mean=3906 sum=425754" "$id.log"
}

# All of a part's commands run, whichever fail.
run_gpu_part() {
  local status=0
  case $1 in
    python)
      limited "$python" -m pytest -vv tests/python/gpu/test_{tensors,large_sums,started_sync}.py || status=1
      pytest_on_two_ranks tests/python/gpu/test_groups_on_devices.py || status=1
      ;;
    mixins) pytest_on_two_ranks tests/python/gpu/test_mixins.py || status=1 ;;
    nccl)
      nccl_suite nccl || status=1
      nccl_example || status=1
      nccl_suite conformance_nccl || status=1
      ;;
    timing)
      # Ranks that shared a GPU would time its switching between them.
      on_ranks $((RANKWISE_GPUS == 1 ? 1 : 2)) "$python" bench/python_device.py "$device" || status=1
      ;;
    libtorch) limited "$folder/tests/torch_tests" --run_test=device_tensors || status=1 ;;
    faults) nccl_suite nccl_faults || status=1 ;;
    trainer) limited "$python" -m pytest -vv tests/trainer || status=1 ;;
  esac
  return "$status"
}

build_gpu_parts() {
  local part targets=
  for part in "$@"; do targets+=" ${gpu_targets[$part]}"; done
  if [[ $device == cpu ]]; then targets=${targets//nccl_gpu_tests/nccl_double_tests}; fi
  # shellcheck disable=SC2086 # It is a list.
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target $targets
}

run_gpu_parts() {
  local part start verdict where="on a GPU" verdicts=()
  if [[ $device == cpu ]]; then where="on CPU stand-ins, and not on a GPU"; fi
  export RANKWISE_TEST_DEVICE=$device RANKWISE_TRAINER=$folder/examples/trainer/rankwise_trainer
  export PYTHONPATH=$folder/python${PYTHONPATH:+:$PYTHONPATH}
  export PYTHONUNBUFFERED=1 BOOST_TEST_LOG_LEVEL=test_suite BOOST_TEST_COLOR_OUTPUT=no
  export GLOO_SOCKET_IFNAME=lo NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_DEBUG=${NCCL_DEBUG:-WARN}
  # NCCL does not check pointers by default. The first name is that of versions before 2.29.7.
  local checks=(NCCL_CHECK_POINTERS=1 NCCL_CHECK_MODE=DEBUG_LOCAL)
  for part in "$@"; do
    echo "dev: part $part, $where"
    start=$SECONDS verdict=passed
    (
      if [[ $part != timing ]]; then export "${checks[@]}"; fi
      build_gpu_parts "$part" && run_gpu_part "$part"
    ) || verdict=FAILED
    verdicts+=("dev: $part $verdict in $((SECONDS - start)) s, $where")
    echo "${verdicts[-1]}"
  done
  if (($# > 1)); then printf '%s\n' "" "${verdicts[@]}"; fi
  [[ ${verdicts[*]} != *FAILED* ]]
}

run_gpu_tests() {
  local python=${PYTHON:-python3} folder=$root/build/gpu device=cuda build_only=false headers='' parts=()
  while (($# > 0)); do
    case $1 in
      --headers)
        headers+="$(header_folder "$(from_caller "${2:?needs a path}")");"
        shift
        ;;
      --pack-headers)
        pack_headers "$(from_caller "${2:?needs a file name}")"
        return
        ;;
      --build-only) build_only=true ;;
      --stand-in) device=cpu ;;
      -h | --help) gpu_usage && return ;;
      *)
        [[ $1 && ${gpu_targets[$1]:-} ]] || die "there is no part or option '$1'. --help lists them."
        parts+=("$1")
        ;;
    esac
    shift
  done
  ((${#parts[@]} > 0)) || parts=("${gpu_parts[@]}")

  export RANKWISE_GPUS=0
  if [[ $device == cpu ]]; then
    enter_environment
    add_nvcc_to_path
    configure native
    python=python folder=$root/build/native
  else
    if ! $build_only; then
      RANKWISE_GPUS=$(count_gpus)
      ((RANKWISE_GPUS > 0)) || die "PyTorch sees no GPU. Check the driver and CUDA_VISIBLE_DEVICES."
    fi
    configure_for_gpus "$headers"
  fi
  if $build_only; then
    build_gpu_parts "${parts[@]}"
    echo "dev: the parts are built. None was run."
  else
    run_gpu_parts "${parts[@]}"
  fi
}
