# shellcheck shell=bash disable=SC2154 # ./dev sources this, and sets $root.

# PyTorch's own wheels need this glibc.
wheel_glibc=2.28

# pip builds from the sdist $2, so a file that the sdist lacks fails here.
compile_wheel() {
  local python compiler work=$root/build/wheel
  python=$(side_environment "python=$1" pip=26.2.1 nanobind=2.12.0 scikit-build-core=1.1.1) || exit
  compiler=$(side_environment gxx_impl_linux-64=15.3.0 "sysroot_linux-64=$wheel_glibc" eigen=5.0.1) || exit
  echo "dev: compiling for Python $1"
  # A system with that glibc has a libstdc++ from before C++20, so the module carries its own.
  CXX=$compiler/bin/x86_64-conda-linux-gnu-g++ CXXFLAGS='' LDFLAGS=-static-libstdc++ \
    CMAKE_PREFIX_PATH=$compiler CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) \
    TMPDIR=$work CCACHE_BASEDIR=$work \
    nice "$python/bin/python" -m pip wheel --quiet --no-deps --no-build-isolation --no-cache-dir \
    --wheel-dir "$work" "$2"
}

# conda-forge's compiler adds its own folder to the module's search path, and auditwheel leaves it.
repair_wheel() {
  local unpacked=${1%.whl}
  wheel unpack --dest "$unpacked" "$1"
  patchelf --remove-rpath "$unpacked"/*/rankwise/_core.*.so
  wheel pack --dest-dir "${1%/*}" "$unpacked"/*
  auditwheel repair --plat "manylinux_${wheel_glibc/./_}_x86_64" --only-plat --wheel-dir dist "$1"
}

build_wheels() {
  local audit version wheel
  audit=$(side_environment python=3.12.15 auditwheel=6.6.0 patchelf=0.17.2 wheel=0.45.1) || exit
  rm -rf build/wheel dist/rankwise-*
  mkdir -p build/wheel
  python -m build --sdist --no-isolation --skip-dependency-check --outdir dist . >/dev/null
  # The second wheel is on the stable ABI, and serves the later versions too.
  for version in 3.11.15 3.12.15; do compile_wheel "$version" dist/rankwise-*.tar.gz; done
  for wheel in build/wheel/*.whl; do PATH=$audit/bin:$PATH repair_wheel "$wheel" >/dev/null; done
  ls dist/rankwise-*
}

check_wheels() {
  local python torch prefix prefixes=()
  while read -r python torch; do
    prefix=$(side_environment "python=$python" "pytorch=$torch" numpy pip) || exit
    prefixes+=("$prefix")
  done <<'END'
3.11.15 2.6.0=cpu_generic*
3.11.15 2.13.0=cpu_mkl*
3.12.15 2.6.0=cpu_generic*
3.12.15 2.13.0=cpu_mkl*
3.13.15 2.14.1=cpu_mkl*
END
  RANKWISE_PREFIXES=$(IFS=: && echo "${prefixes[*]}") pytest -vv tests/python/install/check_wheels.py
}

run_wheel() {
  [[ $* == "" || $* == --check ]] || die "wheel takes only --check, not '$*'."
  build_wheels
  if (($# > 0)); then check_wheels; fi
}
