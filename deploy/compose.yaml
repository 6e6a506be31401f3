# Put REDIS_PASSWORD (from `openssl rand -hex 24`) and any settings in deploy/.env. Then, in this folder:
#   docker compose up -d --scale worker=2
#   docker compose --profile gpu up -d --scale worker=0
#   docker compose --profile llm up -d    (with the two settings that `llm` names below)
name: poetbot

x-poetbot: &poetbot
  # With no `image`, each service has a tag of its own, and they share the layers.
  build: { context: .., dockerfile: deploy/Dockerfile, target: cpu }
  env_file: .env
  environment:
    REDIS_URL: redis://:${REDIS_PASSWORD:?Put REDIS_PASSWORD in deploy/.env}@redis:6379
    POETBOT_HOST: 0.0.0.0
    POETBOT_PORT: "8080"
  depends_on:
    redis: { condition: service_healthy }
  init: true
  restart: unless-stopped
  stop_grace_period: 70s # the jobs in hand have 60
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-worker: &worker
  <<: *poetbot
  command: [worker]
  healthcheck:
    test: [CMD-SHELL, "find /tmp/heartbeat -mmin -1 | grep -q ."]
    start_period: 2m

services:
  redis:
    image: redis:7.2
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --save
      - ""
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 5m
    volumes: ["data:/data"]
    restart: unless-stopped

  front:
    <<: *poetbot
    command: [serve, --no-worker]
    ports: ["127.0.0.1:${POETBOT_PORT:-8080}:8080"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:8080/healthz")

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: { context: .., dockerfile: deploy/Dockerfile, target: cuda }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  # A large model on this machine's GPU, which only the other services can reach. Set
  # POETBOT_LLM_URL=http://llm:8000/v1 and POETBOT_LLM_GRAMMAR=vllm. It downloads its model once.
  llm:
    profiles: [llm]
    image: vllm/vllm-openai:v0.12.0
    command:
      - --model
      - ${POETBOT_LLM_MODEL:-Qwen/Qwen3-8B}
      - --served-model-name
      - ${POETBOT_LLM_MODEL:-default}
      - --max-model-len
      - "8192"
    environment:
      VLLM_NO_USAGE_STATS: "1"
    shm_size: 2gb
    volumes: ["models:/root/.cache/huggingface"]
    restart: unless-stopped
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

volumes:
  data:
  models:
