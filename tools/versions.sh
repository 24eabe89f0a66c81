# shellcheck shell=bash disable=SC2154 # ./dev sources this, and sets $cache and $root.

# Each set goes into a virtual environment on top of the usual one. Prints its Python.
install_versions() {
  local folder wanted=(torch transformers accelerate trl peft datasets lightning pytorch-lightning)
  if [[ $1 == oldest ]]; then
    # The lower bounds of the extras in pyproject.toml, and a PEFT of their time for the tests.
    # transformers 4.57.0 was withdrawn.
    wanted=(transformers==4.57.1 accelerate==1.10.1 trl==1.10.0 peft==0.17.1
      lightning==2.6.0 pytorch-lightning==2.6.0)
  fi
  folder=$cache/$1-$(sha256sum <<<"${wanted[*]}" | cut -c1-16)
  [[ -e $folder/bin/python ]] || python -m venv --system-site-packages "$folder" || return
  echo "dev: bringing the $1 versions into $folder" >&2
  "$folder/bin/python" -m pip install --quiet --upgrade "${wanted[@]}" >&2 || return
  echo "$folder/bin/python"
}

test_versions() {
  local python suite status=0
  python=$(install_versions "$1") || return
  "$python" -m pip list --format freeze |
    grep -E '^(torch|transformers|accelerate|trl|peft|lightning)==' | paste -sd ' '
  # One at a time, since each suite has its own fork server and its own module names.
  for suite in tests/python/{trainers,trl,lightning}; do
    PYTHONPATH=$root/build/native/python "$python" -m pytest "$suite" || status=1
  done
  return "$status"
}

run_versions() {
  local ends=("$@") end failed=()
  (($# > 0)) || ends=(oldest newest)
  for end in "${ends[@]}"; do
    [[ $end =~ ^(oldest|newest)$ ]] || die "test-versions takes oldest or newest, not '$end'."
  done
  build native --target rankwise_python >&2
  for end in "${ends[@]}"; do
    test_versions "$end" || failed+=("$end")
  done
  ((${#failed[@]} == 0)) || die "the trainers' tests failed on these versions: ${failed[*]}"
}
