# shellcheck shell=bash
# Sourced by ./dev from the repository's root: makes and enters conda-forge environments.

die() {
  printf 'dev: %s\n' "$*" >&2
  exit 1
}

find_installer() {
  local candidate
  for candidate in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    if [[ -n $candidate ]] && command -v "$candidate"; then return; fi
  done
  die "the tools come from conda-forge, but none of micromamba, mamba and conda is on PATH.
Install micromamba, which needs no root, and run this command again:
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
}

# Makes the environment that the file $1 describes in the folder $2, unless it is there already.
create_environment() {
  local file=$1 prefix=$2 installer
  if [[ -e $prefix/.complete ]]; then return; fi
  installer=$(find_installer) || exit
  mkdir -p "${prefix%/*}"
  (
    flock 9 # Another clone may be setting up the same environment.
    if [[ -e $prefix/.complete ]]; then exit; fi
    echo "dev: installing the tools into $prefix (once; this takes a few minutes)"
    rm -rf "$prefix"
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
      "$installer" env create --quiet --prefix "$prefix" --file "$file" ||
      die "$installer could not install the tools. Check the network and the free disk space."
    touch "$prefix/.complete"
  ) 9>"$prefix.lock" >&2 </dev/null
}

# Makes an environment of these packages, which would conflict with the main one, and prints its folder.
side_environment() {
  local IFS=, prefix
  prefix=$cache/side-$(sha256sum <<<"$*" | cut -c1-16)
  printf '%s\n' 'channels: [conda-forge, nodefaults]' "dependencies: [$*]" >"$prefix.yml"
  create_environment "$prefix.yml" "$prefix" || exit
  echo "$prefix"
}

# The nvcc of the main environment's CUDA 12 does not take its GCC 15.
add_nvcc_to_path() {
  local prefix
  prefix=$(side_environment cuda-nvcc-impl=13.0.88) || exit
  PATH=$prefix/bin:$PATH
}

# Caches are keyed by the environment file, so a dependency that is taken out of it is really gone.
enter_environment() {
  local script
  [[ $(uname -sm) == "Linux x86_64" ]] ||
    die "environment.yml is pinned for Linux on x86-64, and this is $(uname -sm).
rankwise builds without ./dev: run 'pip install .', or see \"ARM and macOS\" in docs/building.md."
  cache=$(realpath -m "${XDG_CACHE_HOME:-$HOME/.cache}/rankwise/$(sha256sum environment.yml | cut -c1-16)")
  create_environment environment.yml "$cache/env"

  export CONDA_PREFIX=$cache/env
  export PATH=$CONDA_PREFIX/bin:$PATH
  for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do
    set +u
    # shellcheck source=/dev/null
    source "$script" >/dev/null
    set -u
  done
  export EM_CACHE=$cache/emscripten
  export CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  export PYTHONNOUSERSITE=1
}
