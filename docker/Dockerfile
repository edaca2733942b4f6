# From the repository's root: docker build --file docker/Dockerfile --tag deepforest-gpu .
# The wheels bring CUDA, and the host brings the driver. The lock is for this base's Python, 3.13.
ARG BASE_IMAGE=debian:trixie-slim

FROM ${BASE_IMAGE} AS python
# Debian's archive drops old versions, so pins would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 tini \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends cmake g++ ninja-build \
        python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
# To build from a folder of wheels: PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels
ARG PIP_NO_INDEX=0
ARG PIP_FIND_LINKS
WORKDIR /source
COPY docker/requirements.txt docker/
RUN python3 -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --no-deps --only-binary :all: \
        --requirement docker/requirements.txt
COPY . .
RUN /opt/venv/bin/pip install --no-cache-dir --no-deps . && /opt/venv/bin/pip check

FROM python
COPY --from=build /opt/venv /opt/venv
COPY docker/entrypoint.sh /usr/local/bin/entrypoint
COPY notebooks /work/notebooks
# Open to all, like /tmp, because --user may name any user of the host.
RUN useradd --uid 1000 --no-create-home forest \
    && install --directory --mode 1777 /home/forest /home/forest/.cache /work \
    && chown --recursive forest /work/notebooks
ENV PATH=/opt/venv/bin:$PATH \
    HOME=/home/forest \
    USER=forest \
    LANG=C.UTF-8 \
    CUPY_CACHE_DIR=/home/forest/.cache/cupy \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
WORKDIR /work
EXPOSE 8888
ENTRYPOINT ["tini", "--", "entrypoint"]
CMD ["demo"]
