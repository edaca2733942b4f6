#!/usr/bin/env bash
# For each Python given: builds a wheel into dist/ from the sdist there. Then, in a clean environment
# outside the checkout, installs and uses the wheel, the sdist and the last commit in turn.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp --directory)
trap 'rm -rf "$work"' EXIT
cd "$work"

for python in "$@"; do
  rm -rf environment wheel
  "$python" -m venv environment
  pip=(environment/bin/pip --quiet)
  "${pip[@]}" install "pip>=26"
  "${pip[@]}" wheel --no-cache-dir --no-deps --wheel-dir wheel "$checkout"/dist/*.tar.gz
  cp wheel/*.whl "$checkout/dist"
  for source in wheel/*.whl "$checkout"/dist/*.tar.gz "git+file://$checkout"; do
    printf '\n== %s on %s\n' "$source" "$("$python" --version)"
    "${pip[@]}" cache remove deepforest_gpu 2>/dev/null || true
    "${pip[@]}" install "$source"
    environment/bin/deepforest-gpu demo
    "${pip[@]}" install cupy-cuda13x "cuda-toolkit[nvrtc,cudart]==13.*"
    environment/bin/python "$checkout/scripts/installed_check.py"
    "${pip[@]}" uninstall --yes deepforest-gpu
  done
done
