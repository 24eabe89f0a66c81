# shellcheck shell=bash disable=SC2154 # ./dev sources this, and sets $root.
# Cross-compiles the core and the simulator for 64-bit ARM, and runs the conformance and numeric
# suites under qemu-user.

configure_arm() {
  local toolchain=cmake/EmulatedArm.cmake stamp=build/arm/environment origin="$RANKWISE_ARM_PREFIX $root"
  if [[ -e $stamp && $(<"$stamp") == "$origin" && $stamp -nt $toolchain ]]; then return; fi
  rm -rf build/arm
  # Only an optimised build fuses products with sums, which is what could change a result on ARM.
  cmake -S . -B build/arm -G Ninja --toolchain "$toolchain" --log-level=ERROR \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-O2 -DCMAKE_COMPILE_WARNING_AS_ERROR=ON \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_PREFIX_PATH="$CONDA_PREFIX" -DRANKWISE_TESTS=ON
  echo "$origin" >"$stamp"
}

run_arm_tests() {
  local status=0 suites='conformance_sim|block_sums|exact_sum|metrics|statistics|order_statistics|values|released_0.1_cpp'
  (($# == 0)) || die "test-arm takes no arguments."
  RANKWISE_ARM_PREFIX=$(side_environment \
    gxx_impl_linux-aarch64=15.2.0 sysroot_linux-aarch64=2.28 qemu-execve-aarch64=10.2.2) || exit
  export RANKWISE_ARM_PREFIX
  configure_arm
  nice cmake --build build/arm --parallel "$(nproc)" --target conformance_runner core_tests released_0.1_cpp
  rm -rf build/arm/conformance
  ctest --test-dir build/arm --parallel "$(nproc)" --tests-regex "^($suites)\$" \
    --output-on-failure --no-tests=error --timeout 900 || status=1
  print_table build/{native,web,arm}/conformance --expect "ARM (emulated)" || status=1
  return "$status"
}
