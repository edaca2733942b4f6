#!/usr/bin/env bash
# Builds and tests with the oldest version of each dependency that pyproject.toml allows.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/oldest
rm -rf "$work"
"${PYTHON:-python3}" -m venv "$work"
"$work/bin/python" - >"$work/oldest.txt" <<'PYTHON'
import re, tomllib

with open("pyproject.toml", "rb") as file:
    settings = tomllib.load(file)
extras = settings["project"]["optional-dependencies"]
wanted = settings["build-system"]["requires"] + settings["project"]["dependencies"]
for line in wanted + extras["plots"] + extras["treelite"] + extras["dask"] + extras["cuda13"]:
    print(re.sub(r">=([^,]+).*", r"==\1", line).replace("[ctk]", ""))
PYTHON
pip=("$work/bin/pip" install --quiet)
"${pip[@]}" "pip>=26"
"${pip[@]}" --requirement "$work/oldest.txt" "cuda-toolkit[nvrtc,cudart]==13.0.*" \
  pytest pytest-xdist hypothesis polars lightgbm nbclient ipykernel
"${pip[@]}" --no-build-isolation --no-deps --editable .
# RAPIDS needs newer versions than these.
"$work/bin/pytest" -q -n auto --dist worksteal -m "not rapids" "$@"
