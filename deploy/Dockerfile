# From the repository's root:
#   docker build -f deploy/Dockerfile --target cpu -t poetbot:cpu .
#   docker build -f deploy/Dockerfile --target cuda -t poetbot:cuda .

FROM python:3.11-slim-bookworm AS base
RUN apt-get update \
    && apt-get install -y --no-install-recommends fonts-lxgw-wenkai \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home poet \
    && pip install --no-cache-dir uv
ENV HF_HOME=/opt/models \
    POETBOT_HOST=0.0.0.0 \
    POETBOT_HEARTBEAT_FILE=/tmp/heartbeat \
    UV_COMPILE_BYTECODE=1 \
    UV_NO_CACHE=1
WORKDIR /home/poet
EXPOSE 8080
ENTRYPOINT ["poetbot"]
CMD ["worker"]

# The vision model. Unlike the `poetcore` command, this module needs only the hub's client.
FROM base AS model
RUN --mount=target=/source \
    uv pip install --system huggingface-hub \
    && PYTHONPATH=/source python -B -c 'from poetcore.themes import hub; hub.download()' \
    && chmod -R a+rX /opt/models

FROM base AS cuda
COPY --from=model /opt/models /opt/models
# torch's default build brings its own CUDA libraries. The host gives the driver.
RUN --mount=target=/source uv pip install --system /source
ENV HF_HUB_OFFLINE=1 NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001

FROM base AS cpu
COPY --from=model /opt/models /opt/models
RUN --mount=target=/source uv pip install --system --torch-backend cpu /source
ENV HF_HUB_OFFLINE=1
USER 10001
