# docker build -t tensord .                       the CPU image
# docker build -t tensord:cuda --target cuda .    the same with the CUDA plug-in, cuBLAS and NVRTC
# docker build --target test .                    runs the tests

# Debian 12, Ubuntu 22.04 or later.
ARG BUILD_IMAGE=debian:12-slim
# Any with glibc 2.34 or later, a shell and useradd.
ARG RUNTIME_IMAGE=debian:12-slim
# Only its /bin/micromamba is used.
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2

FROM ${MICROMAMBA_IMAGE} AS micromamba

FROM ${BUILD_IMAGE} AS source
RUN apt-get update \
 && apt-get install --yes --no-install-recommends binutils ca-certificates \
 && rm -rf /var/lib/apt/lists/*
COPY --from=micromamba /bin/micromamba /usr/local/bin/
# The toolchain and ccache live in a cache mount, so a later build compiles only what has changed.
# micromamba and pip trust what the base image trusts, such as a company's proxy.
ENV MAMBA_ROOT_PREFIX=/root/.cache/tensord/mamba \
    MAMBA_SSL_VERIFY=/etc/ssl/certs/ca-certificates.crt \
    PIP_CERT=/etc/ssl/certs/ca-certificates.crt
WORKDIR /src
COPY . .

FROM source AS test
RUN --mount=type=cache,id=tensord,target=/root/.cache/tensord,sharing=locked \
    ./dev test && rm -rf build

FROM source AS build-cpu
RUN --mount=type=cache,id=tensord,target=/root/.cache/tensord,sharing=locked \
    ./dev package --unpacked /opt/tensord && rm -rf build

FROM source AS build-cuda
RUN --mount=type=cache,id=tensord,target=/root/.cache/tensord,sharing=locked \
    micromamba create --yes --quiet --prefix /opt/cuda --file deploy/cuda-environment.yml \
 && CUDAToolkit_ROOT=/opt/cuda/targets/$(uname -m)-linux \
    ./dev package --unpacked --with-cuda-libraries /opt/tensord \
 && rm -rf build /opt/cuda

FROM ${RUNTIME_IMAGE} AS runtime
RUN useradd --uid 10001 --user-group --home-dir /var/lib/tensord --shell /usr/sbin/nologin tensord \
 && install -d -o tensord -g tensord -m 700 /var/lib/tensord
# The port needs TLS and a token. The socket serves tensorctl inside the container.
ENV PATH=/opt/tensord/bin:$PATH \
    TENSORD_DATA_DIR=/var/lib/tensord \
    TENSORD_LISTEN=0.0.0.0:50051,unix:/tmp/tensord.sock \
    TENSORD_ADDRESS=unix:/tmp/tensord.sock
USER 10001:10001
VOLUME /var/lib/tensord
EXPOSE 50051
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["tensorctl", "health"]
ENTRYPOINT ["tensord"]

FROM runtime AS cuda
COPY --from=build-cuda /opt/tensord /opt/tensord
# NVIDIA's container toolkit reads the first two, and mounts the driver.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    NVIDIA_REQUIRE_CUDA="cuda>=13.0" \
    TENSORD_REQUIRE_DEVICE=true

FROM runtime AS cpu
COPY --from=build-cpu /opt/tensord /opt/tensord
