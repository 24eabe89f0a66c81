# shellcheck shell=bash disable=SC2154 # ./dev sources this, and sets $root and $setup_seconds.
# Runs the stages of a check side by side, and says what each cost.

times=$root/build/times.txt
failures=$root/build/failures.txt

start_timing() {
  mkdir -p "$root/build"
  : >"$times"
  : >"$failures"
}

# Runs a command, and notes its time under the name $1.
timed() {
  local TIMEFORMAT="$1 %R %U %S"
  { time "${@:2}" 2>&3 3>&-; } 3>&2 2>>"$times"
}

# Runs `./dev stage NAME` for each name, in order and two at a time, so that the waits and the last
# few jobs of one leave no core idle. All of them run, whichever fail.
run_stages() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  printf '%s\n' "$@" | xargs --max-procs=2 --max-args=1 bash -o pipefail -c '
    if ./dev stage "$1" 2>&1 | sed -u "s/^/[$1] /"; then
      echo "dev: $1 passed in $SECONDS s"
    else
      echo "dev: $1 FAILED after $SECONDS s; its lines start with [$1]" | tee -a "$0"
      exit 1
    fi' "$failures"
}

print_summary() {
  sort "$times" | awk -v setup="$setup_seconds" -v total="$SECONDS" '
    BEGIN { printf "\n%-16s%9s%7s\n%-16s%9d\n", "Seconds", "elapsed", "CPU", "environment", setup }
    { printf "%-16s%9d%7d\n", $1, $2, $3 + $4; cpu += $3 + $4 }
    END { printf "%-16s%9d%7d\n", "all", total, cpu }'
  cat "$failures"
}
