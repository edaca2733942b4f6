#!/usr/bin/env bash
# Builds and tests with the `oldest` or the `newest` dependencies that pyproject.toml allows.
set -euo pipefail
cd "$(dirname "$0")/.."
age=$1
shift
work=$PWD/build/$age
rm -rf "$work"
"${PYTHON:-python3}" -m venv "$work"
"$work/bin/python" - "$age" >"$work/wanted.txt" <<'PYTHON'
import re, sys, tomllib

with open("pyproject.toml", "rb") as file:
    settings = tomllib.load(file)
extras = settings["project"]["optional-dependencies"]
wanted = settings["build-system"]["requires"] + settings["project"]["dependencies"]
for line in wanted + extras["plots"] + extras["treelite"] + extras["dask"] + extras["cuda13"]:
    if line.startswith("cuda-toolkit"):
        continue
    print(re.sub(r">=([^,]+).*", r"==\1", line) if sys.argv[1] == "oldest" else line)
# The tests make CuPy's sparse matrices, which need the last two.
print("cuda-toolkit[nvrtc,cudart,cusparse,nvjitlink]==" + ("13.0.*" if sys.argv[1] == "oldest" else "13.*"))
PYTHON
pip=("$work/bin/pip" install --quiet)
"${pip[@]}" "pip>=26"
"${pip[@]}" --requirement "$work/wanted.txt" \
  pytest pytest-xdist hypothesis polars lightgbm shap nbclient ipykernel nvidia-cuda-nvdisasm
"${pip[@]}" --no-build-isolation --no-deps --editable .
# RAPIDS allows neither end of the range.
"$work/bin/pytest" -q -n auto --dist worksteal -m "not rapids" "$@"
