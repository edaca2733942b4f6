#!/usr/bin/env bash
# Rebuilds Colab's packages, shows that installing ours replaces none of them, and runs the tests.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/colab
rm -rf "$work"
"${PYTHON:-python3.12}" -m venv "$work"
pip=("$work/bin/pip" install --quiet)
"${pip[@]}" "pip>=26"
"${pip[@]}" --requirement scripts/colab.txt \
  pytest-xdist hypothesis shap nbclient ipykernel nanobind nvidia-cuda-nvdisasm
"$work/bin/pip" freeze >"$work/before.txt"
"${pip[@]}" --editable ".[cuml12,dask-cuda,plots,treelite]"
if "$work/bin/pip" freeze | grep --invert-match --line-regexp --fixed-strings --file - "$work/before.txt"; then
  echo "Installing replaced the packages above." >&2
  exit 1
fi
"$work/bin/pytest" -q -n auto --dist worksteal "$@"
