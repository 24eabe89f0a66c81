# shellcheck shell=bash
# Sourced by ./dev: builds the site, which is the manual and the explainer, and serves or photographs it.

# Builds the manual into build/site/html. Any warning, such as a broken link, is an error.
build_manual() {
  local prefix
  prefix=$(side_environment python=3.12.15 sphinx=8.2.3 myst-parser=5.0.0 furo=2024.8.6 \
    sphinx-copybutton=0.5.2 breathe=4.36.0 doxygen=1.18.0 griffe=2.0.0) || exit
  rm -rf build/site/{source,doxygen,doctrees,html}
  PATH=$prefix/bin:$PATH "$prefix/bin/python" tools/site/stage.py build/site || exit
  "$prefix/bin/sphinx-build" --quiet --fail-on-warning --conf-dir tools/site \
    --doctree-dir build/site/doctrees "$@" build/site/{source,html}
}

# The explainer keeps the root, where its links have always led.
build_site() {
  build_manual --tag explainer
  VITE_MANUAL=README.html build_page
  cp -r web/dist/. build/site/html
}

run_site() {
  case ${1:-serve} in
    serve)
      build_site
      python -m http.server --bind 127.0.0.1 --directory build/site/html "${2:-8000}"
      ;;
    build | manual)
      if [[ $1 == build ]]; then build_site; else build_manual; fi
      echo "dev: the pages are in build/site/html; start at README.html."
      ;;
    screenshots)
      build_manual
      install_web_packages
      find_browser
      in_web playwright test --config manual.config.ts
      ;;
    *) die "site takes serve, build, manual or screenshots, not '$1'." ;;
  esac
}
