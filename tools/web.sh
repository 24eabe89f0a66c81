# shellcheck shell=bash
# Sourced by ./dev: builds, serves, checks and tests the explainer.

in_web() { (cd web && PATH=$PWD/node_modules/.bin:$PATH "$@"); }

install_web_packages() (
  flock 9 # The linters and the page's tests may both be here.
  [[ web/node_modules/.package-lock.json -nt web/package-lock.json ]] ||
    in_web npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
) 9<web/package.json

build_page() {
  install_web_packages
  build web --target lessons
  in_web vite build --logLevel warn
}

# Debian's headless Chromium and the libraries that this system lacks, unpacked into $1 without
# root. It takes half the CPU time of the whole browser.
unpack_debian_chromium() {
  local folder=$1 package
  local apt=(apt-get -qq -o "Dir::State::lists=$folder/lists" -o "Dir::Cache=$folder/apt" -o Debug::NoLocking=1)
  mkdir -p "$folder"/{lists,apt/archives}/partial
  "${apt[@]}" update && "${apt[@]}" install --download-only --no-install-recommends --yes \
    chromium-headless-shell fonts-liberation || return
  for package in "$folder"/apt/archives/*.deb; do dpkg --extract "$package" "$folder/root"; done
  [[ -x $folder/root/usr/lib/chromium/chromium-headless-shell ]] || return
  rm -rf "$folder"/{lists,apt}
  printf '<fontconfig><dir>/usr/share/fonts</dir><dir>%s</dir><cachedir>%s</cachedir></fontconfig>\n' \
    "$folder/root/usr/share/fonts" "$folder/font-cache" >"$folder/fonts.conf"
  cat >"$folder/chromium" <<'END'
#!/bin/sh
here=${0%/*} libraries=${0%/*}/root/usr/lib/x86_64-linux-gnu
export LD_LIBRARY_PATH="$libraries:$libraries/pulseaudio:$here/root/lib/x86_64-linux-gnu"
FONTCONFIG_FILE="$here/fonts.conf" exec "$here/root/usr/lib/chromium/chromium-headless-shell" "$@"
END
  chmod +x "$folder/chromium"
}

# Sets RANKWISE_CHROMIUM, or leaves it empty for the browser that Playwright has downloaded.
find_browser() {
  # shellcheck disable=SC2154 # enter_environment sets it.
  local unpacked=$cache/headless-chromium name
  if [[ -n ${RANKWISE_CHROMIUM:-} ]]; then return; fi
  for name in chromium-headless-shell google-chrome chromium chromium-browser "$unpacked/chromium"; do
    if "$name" --version &>/dev/null; then
      RANKWISE_CHROMIUM=$(command -v "$name") && export RANKWISE_CHROMIUM && return
    fi
  done
  echo "dev: installing Chromium for the page's tests"
  if [[ -e /etc/debian_version ]] && unpack_debian_chromium "$unpacked"; then
    export RANKWISE_CHROMIUM=$unpacked/chromium
  else
    in_web playwright install --only-shell chromium ||
      die "the page's tests need Chromium or Chrome. Install one, or set RANKWISE_CHROMIUM to its path."
  fi
}

run_playwright() {
  build_page
  find_browser
  in_web playwright test "$@"
}

run_web() {
  case ${1:-serve} in
    serve)
      build_page
      in_web vite preview "${@:2}"
      ;;
    build) build_page ;;
    measure | screenshots) run_playwright --project "$1" ;;
    *) die "web takes serve, build, measure or screenshots, not '$1'." ;;
  esac
}

lint_web() {
  install_web_packages
  in_web prettier --check --log-level warn --config .prettierrc.json . ../wasm/binding/lessons.d.ts
  in_web tsc
  in_web eslint --max-warnings 0
}

format_web() {
  install_web_packages
  in_web prettier --write --log-level warn --config .prettierrc.json . ../wasm/binding/lessons.d.ts
}
