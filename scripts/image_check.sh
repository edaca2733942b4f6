#!/usr/bin/env bash
# Builds the image and uses it, with no Docker engine and no registry. Run it as root, with Debian's
# buildah, debootstrap and curl. It needs about 40 GB of disk, of which it keeps the wheels and the base.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
work=$PWD/build/image
export BUILDAH_ISOLATION=chroot STORAGE_DRIVER=vfs
buildah=(buildah --root "$work/storage" --runroot "$work/run")
mkdir -p "$work"
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"/{storage,run,data}' EXIT

if [ ! -e "$work/base.tar" ]; then
  rm -rf "$work/base"
  debootstrap --variant=minbase trixie "$work/base" >"$work/debootstrap.log"
  rm "$work"/base/var/cache/apt/archives/*.deb
  tar --create --directory "$work/base" --file "$work/base.draft" .
  rm -rf "$work/base"
  mv "$work/base.draft" "$work/base.tar"
fi
base=$("${buildah[@]}" from scratch)
"${buildah[@]}" add --quiet "$base" "$work/base.tar" /
"${buildah[@]}" config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin "$base"
"${buildah[@]}" commit --quiet --rm "$base" base

download=("$python" -m pip download --quiet --dest "$work/wheels" --only-binary :all:)
download+=(--python-version 3.13 --platform "manylinux2014_$(uname -m)")
for glibc in $(seq 17 41); do download+=(--platform "manylinux_2_${glibc}_$(uname -m)"); done
"${download[@]}" --no-deps --requirement docker/requirements.txt
"${download[@]}" scikit-build-core nanobind

"${buildah[@]}" build --pull-never --volume "$work/wheels:/wheels:ro" --build-arg BASE_IMAGE=base \
  --build-arg PIP_NO_INDEX=1 --build-arg PIP_FIND_LINKS=/wheels \
  --file docker/Dockerfile --tag deepforest-gpu .
container=$("${buildah[@]}" from --pull-never deepforest-gpu)

# `buildah run` passes over an image's entry point and command, so they are read from it.
setting() {
  "${buildah[@]}" inspect --type image --format "{{range .OCIv1.Config.$1}}{{.}} {{end}}" deepforest-gpu
}
read -ra entry <<<"$(setting Entrypoint)"
read -ra default <<<"$(setting Cmd)"
install --directory --mode 1777 "$work/data"
run=("${buildah[@]}" run --env TINI_SUBREAPER=1 --volume "$work/data:/data")
run+=(--volume "$PWD/scripts:/checks/scripts:ro" --volume "$PWD/tests:/checks/tests:ro")
inside() { "${run[@]}" "$container" -- "${entry[@]}" "$@"; }

inside "${default[@]}"
inside doctor
inside python -c "import os, cuml, cupy, dask_cuda
from sklearn.datasets import load_iris
assert os.getuid() != 0
os.makedirs(os.environ['CUPY_CACHE_DIR'], exist_ok=True)
load_iris(as_frame=True).frame.to_csv('/data/iris.csv', index=False)"
inside fit /data/iris.csv --target target --output /data/model.safetensors
"${run[@]}" --user 4321:4321 "$container" -- "${entry[@]}" \
  predict /data/model.safetensors /data/iris.csv --output /data/predictions.csv
test "$(wc -l <"$work/data/predictions.csv")" = 151
inside python /checks/scripts/installed_check.py
inside bash -c "jupyter execute notebooks/tables.ipynb"

# A chroot shares the host's network, so this server must not listen on every address.
port=$("$python" -c "import socket; print(socket.create_server(('127.0.0.1', 0)).getsockname()[1])")
"${run[@]}" --env JUPYTER_IP=127.0.0.1 --env "JUPYTER_PORT=$port" "$container" -- "${entry[@]}" lab \
  >"$work/lab.log" 2>&1 &
server=http://127.0.0.1:$port/api
curl --silent --fail --retry 60 --retry-delay 1 --retry-connrefused --output /dev/null "$server"
token=$(grep -oP -m 1 'token=\K[0-9a-f]+' "$work/lab.log")
test "$(curl --silent --output /dev/null --write-out '%{http_code}' "$server/contents")" = 403
curl --silent --fail "$server/contents/notebooks?token=$token" | grep -q images.ipynb
curl --silent --fail --request POST "$server/shutdown?token=$token"

echo "The image passed, and takes $("${buildah[@]}" images --format '{{.Size}}' deepforest-gpu)."
