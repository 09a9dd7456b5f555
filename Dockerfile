# Three images, none of which downloads anything when it starts:
#   docker build --target cpu     --tag aspectd:0.1.0 .
#   docker build --target cuda    --tag aspectd-cuda:0.1.0 .
#   docker build --target trainer --tag aspectd-trainer:0.1.0 .

FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-pip
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    mkdir /opt/aspectd \
    && archive=$(scripts/release /tmp) \
    && tar --extract --file "$archive" --strip-components 1 --directory /opt/aspectd

# ONNX Runtime's CUDA build, and the NVIDIA libraries that its wheel asks for.
FROM python:3.11-slim-bookworm AS cuda-libraries
ARG ONNXRUNTIME=1.32.0
RUN pip install --no-cache-dir --no-compile --target /wheels "onnxruntime-gpu[cuda,cudnn]==$ONNXRUNTIME" "nvidia-cublas~=13.0"
WORKDIR /wheels
RUN mkdir -p /out/lib /out/licences \
    && mv "onnxruntime/capi/libonnxruntime.so.$ONNXRUNTIME" /out/lib/libonnxruntime.so \
    && mv onnxruntime/capi/libonnxruntime_providers_shared.so onnxruntime/capi/libonnxruntime_providers_cuda.so /out/lib \
    && mv nvidia/*/lib/*.so* /out/lib \
    && mv nvidia_*.dist-info /out/licences

FROM debian:bookworm-slim AS base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 libstdc++6 tini zlib1g \
    && rm -r /var/lib/apt/lists/* \
    && groupadd --gid 65532 aspectd \
    && useradd --uid 65532 --gid 65532 --no-log-init --create-home aspectd
ENV PATH=/opt/aspectd/bin:$PATH
WORKDIR /home/aspectd
EXPOSE 9464
# Process 1 ignores the signals that it has no handler for, and only the daemon has one.
ENTRYPOINT ["tini", "--", "aspectd"]
CMD ["run", "--listen", "0.0.0.0:9464"]

FROM base AS trainer
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv \
    && rm -r /var/lib/apt/lists/*
RUN --mount=source=src/training/trainer/requirements.txt,target=/requirements.txt \
    python3 -m venv /opt/trainer \
    && /opt/trainer/bin/pip install --no-cache-dir --requirement /requirements.txt
COPY --from=build /opt/aspectd /opt/aspectd
# Some clusters mount the GPU driver's libraries at /usr/local/nvidia.
ENV ASPECTD__TRAIN__PYTHON=/opt/trainer/bin/python \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65532:65532
CMD ["retrain"]

FROM base AS cuda
COPY --from=cuda-libraries /out /opt/cuda
COPY --from=build /opt/aspectd /opt/aspectd
# Some clusters mount the driver's own libraries at /usr/local/nvidia.
ENV ORT_DYLIB_PATH=/opt/cuda/lib/libonnxruntime.so \
    LD_LIBRARY_PATH=/opt/cuda/lib:/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65532:65532

# The last target is the default.
FROM base AS cpu
COPY --from=build /opt/aspectd /opt/aspectd
USER 65532:65532
